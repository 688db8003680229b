//! Grows valid objects field by field, from the smallest one.

use super::{
    messages,
    prober::Prober,
    repair::repair,
    values::{GARBAGE, WILDCARD},
};
use crate::{Error, Shape, Subject};
use serde_json::Value;
use slipway_apply::json::text;
use slipway_core::{Location, field_rules::is_empty};

/// How many requests may go into finding the first valid object, and each later one.
const FIRST_BUDGET: usize = 300;
const FIELD_BUDGET: usize = 50;
const CHOICE_BUDGET: usize = 20;
/// To how many examples a field is added before it counts as out of reach.
const MAX_BASES: usize = 16;
/// Of an enum with more values, only the first get examples.
const MAX_CHOICES: usize = 12;
/// How many of the combined objects an example is tried in, before it starts a new one.
const MAX_MERGES: usize = 3;

/// Valid objects of one kind at one version. They have no name, unless the kind needs a special one.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Examples {
    /// For each field, and each value of an enum, a small object that has it. Then the starts that
    /// were valid. It is empty if no valid object was found.
    pub small: Vec<Value>,
    /// A few objects that have as many fields as go together.
    pub large: Vec<Value>,
    /// The outermost fields that no valid object was found with.
    pub unreached: Vec<Location>,
    /// The outermost fields that the server accepts and then drops, as for a disabled feature.
    pub dropped: Vec<Location>,
}

impl Examples {
    /// The small objects, and then the large ones.
    pub fn all(&self) -> impl Iterator<Item = &Value> {
        self.small.iter().chain(&self.large)
    }

    /// The smallest object in which `pattern` is not empty, and the place where it is not.
    pub(crate) fn having(&self, pattern: &Location) -> Option<(&Value, Location)> {
        let found = self.small.iter().filter_map(|object| {
            let mut places = pattern.find_in(object).into_iter();
            let (place, _) = places.find(|(_, value)| !is_empty(value))?;
            Some((object, place))
        });
        found.min_by_key(|(object, _)| object.to_string().len())
    }
}

struct Grower<'a> {
    prober: &'a Prober<'a>,
    subject: &'a Subject,
    patterns: Vec<Location>,
    examples: Examples,
}

/// Does the work of [`explore`](super::explore), and leaves the answers with the `prober`.
pub(crate) async fn grow(prober: &Prober<'_>, starts: &[Value]) -> Result<Examples, Error> {
    let subject = prober.subject;
    let mut grower = Grower {
        prober,
        subject,
        patterns: subject.patterns(),
        examples: Examples::default(),
    };

    let mut valid_starts = Vec::new();
    for start in starts {
        let start = subject.content_of(start);
        let root = Location::default();
        if let Some(valid) = repair(prober, &start, &root, |_| true, CHOICE_BUDGET).await? {
            prober.vocabulary().add(&grower.scalars(), &valid);
            valid_starts.push(valid);
        }
    }

    let empty = subject.empty_object();
    let first = repair(prober, &empty, &Location::default(), |_| true, FIRST_BUDGET).await?;
    if let Some(first) = first {
        grower.keep(first);
        grower.cover_all().await?;
    }
    for start in valid_starts {
        grower.keep(start);
    }
    // A field may need a value or an enum's choice that was found only after its own turn.
    grower.examples.unreached.clear();
    grower.cover_all().await?;
    grower.combine().await?;
    Ok(grower.examples)
}

impl Grower<'_> {
    fn scalars(&self) -> Vec<Location> {
        let mut scalars = self.patterns.clone();
        scalars.retain(|pattern| self.subject.shape_at(pattern).is_scalar());
        scalars
    }

    fn keep(&mut self, object: Value) {
        self.prober.vocabulary().add(&self.patterns, &object);
        if !self.examples.small.contains(&object) {
            self.examples.small.push(object);
        }
    }

    async fn cover_all(&mut self) -> Result<(), Error> {
        for pattern in self.patterns.clone() {
            let Examples {
                unreached, dropped, ..
            } = &self.examples;
            let mut given_up = unreached.iter().chain(dropped);
            if given_up.any(|above| pattern.below(above).is_some()) {
                continue;
            }
            // An item comes with its list, and a value with its map.
            if pattern.name().is_some() && self.examples.having(&pattern.parent()).is_some() {
                self.cover(&pattern).await?;
            }
            if self.subject.shape_at(&pattern) == Shape::Text {
                self.cover_choices(&pattern).await?;
            }
        }
        Ok(())
    }

    /// Finds a small valid object that has the field.
    async fn cover(&mut self, pattern: &Location) -> Result<(), Error> {
        // An example that has it for the sake of another field may be larger than it needs.
        let is_covered = self.examples.having(pattern).is_some();
        let (budget, bases) = if is_covered {
            (0, 1)
        } else {
            (FIELD_BUDGET, MAX_BASES)
        };
        let Some((valid, place)) = self.find_with(pattern, budget, bases).await? else {
            if !is_covered {
                self.examples.unreached.push(pattern.clone());
            }
            return Ok(());
        };
        let trial = self.prober.ask(&valid).await?;
        // A server may leave out a struct that has nothing in it, and still keep its fields.
        let is_blank = place
            .get(&valid)
            .is_some_and(|value| *value == serde_json::json!({}));
        if is_blank
            || trial
                .answer
                .accepted()
                .is_some_and(|reply| is_filled(reply, &place))
        {
            self.keep(valid);
        } else {
            self.examples.dropped.push(pattern.clone());
        }
        Ok(())
    }

    /// Adds the field to the smallest example that has its struct, and repairs that. If this fails, it
    /// adds it to the others, since it may go only with a field that one of them has.
    async fn find_with(
        &self,
        pattern: &Location,
        mut budget: usize,
        bases: usize,
    ) -> Result<Option<(Value, Location)>, Error> {
        let name = pattern.name().unwrap_or_default();
        let mut candidates = Vec::new();
        for base in &self.examples.small {
            if let Some((parent, _)) = pattern.parent().find_in(base).first() {
                let place = parent.field(name);
                let mut object = base.clone();
                if !is_filled(base, &place) {
                    let value = self.prober.vocabulary().best(self.subject, &place);
                    place.set(&mut object, Some(value));
                }
                candidates.push((object, place));
            }
        }
        candidates.sort_by_cached_key(|(object, _)| object.to_string().len());

        for (object, place) in candidates.into_iter().take(bases) {
            let has_field = |object: &Value| is_filled(object, &place);
            if let Some(valid) = repair(self.prober, &object, &place, has_field, budget).await? {
                return Ok(Some((valid, place)));
            }
            budget = 0;
        }
        Ok(None)
    }

    /// If the field is an enum, finds a valid object for each of its values.
    async fn cover_choices(&mut self, pattern: &Location) -> Result<(), Error> {
        let Some((base, place)) = self.examples.having(pattern) else {
            return Ok(());
        };
        let base = base.clone();
        let with = |value: &str| {
            let mut object = base.clone();
            place.set(&mut object, Some(value.into()));
            object
        };
        let trial = self.prober.ask(&with(GARBAGE)).await?;
        let mut offered: Vec<String> = trial
            .answer
            .causes()
            .iter()
            .flat_map(messages::choices)
            .collect();
        if offered.len() < 2 && trial.answer.is_invalid() {
            offered =
                messages::described_choices(text(&self.subject.schema_at(pattern)["description"]));
        }
        // One quoted word is no list. It may be the name of something that the field must match.
        if offered.len() < 2
            && !trial
                .answer
                .causes()
                .iter()
                .any(|cause| cause.reason == "FieldValueNotSupported")
        {
            return Ok(());
        }
        // Words that do not include the valid value are no list of this field's values.
        let current = text(place.get(&base).unwrap_or(&Value::Null));
        if !offered
            .iter()
            .any(|choice| choice == current || current == WILDCARD)
        {
            return Ok(());
        }

        self.prober.vocabulary().add_choices(pattern, &offered);
        for choice in offered.iter().take(MAX_CHOICES) {
            let has_choice =
                |object: &Value| place.get(object).is_some_and(|value| value == choice);
            let object = with(choice);
            if let Some(valid) =
                repair(self.prober, &object, &place, has_choice, CHOICE_BUDGET).await?
            {
                self.keep(valid);
            }
        }
        Ok(())
    }

    async fn combine(&mut self) -> Result<(), Error> {
        let Examples { small, large, .. } = &mut self.examples;
        'examples: for example in small.iter() {
            for combined in large.iter_mut().rev().take(MAX_MERGES) {
                let candidate = merged(combined, example);
                if self.prober.accepts(&candidate).await? {
                    *combined = candidate;
                    continue 'examples;
                }
            }
            large.push(example.clone());
        }
        large.retain(|object| !small.contains(object));
        Ok(())
    }
}

fn is_filled(object: &Value, place: &Location) -> bool {
    place.get(object).is_some_and(|value| !is_empty(value))
}

/// The fields of both, with lists merged item by item. Where they differ, `one` wins.
pub(crate) fn merged(one: &Value, other: &Value) -> Value {
    let mut result = one.clone();
    match (&mut result, other) {
        (Value::Object(fields), Value::Object(others)) => {
            for (name, other) in others {
                let field = fields.entry(name).or_insert_with(|| other.clone());
                *field = merged(field, other);
            }
        }
        (Value::Array(items), Value::Array(others)) => {
            for (item, other) in items.iter_mut().zip(others) {
                *item = merged(item, other);
            }
        }
        _ => {}
    }
    result
}
