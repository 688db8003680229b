//! One step of a table, and what it does to one object, list item or map value.

use super::{
    data::same_data,
    document::Document,
    dotted::ancestors,
    function::Function,
    scope::Scope,
    side::{Side, Sides},
};
use crate::{
    Path,
    location::{Location, Segment},
    schema::Schema,
};
use serde_json::{Value, json};

#[derive(Debug)]
pub(super) struct Step {
    pub(super) scope: Scope,
    /// The dotted paths within the scope that each side has. An empty one is the item itself.
    pub(super) fields: Sides<Vec<String>>,
    /// The schema of each field that a value can be kept for. There is none for a value that
    /// another step computes.
    pub(super) schemas: Sides<Vec<Option<Schema>>>,
    pub(super) action: Action,
}

#[derive(Clone, Debug)]
pub(super) enum Action {
    Move,
    /// Each side has the function that takes its value.
    Compute(Sides<Function>),
    /// Only one side has a field.
    Preserve,
}

/// What a step leaves for its caller to deal with.
#[derive(Default)]
pub(super) struct Outcome {
    /// The value that the other direction could not work out again.
    pub(super) original: Option<Value>,
    /// Why the function gave no value.
    pub(super) failure: Option<String>,
}

impl Step {
    /// The full paths of the fields at one side of this step.
    pub(super) fn patterns(&self, side: Side) -> Vec<Location> {
        let fields = self.fields[side].iter();
        fields.map(|field| self.scope.pattern(field)).collect()
    }

    /// Whether converting from this side may leave a value to keep.
    pub(super) fn may_lose(&self, from: Side) -> bool {
        !matches!(self.action, Action::Move) && !self.fields[from].is_empty()
    }

    /// Whether this side's field is the list item or map value itself.
    pub(super) fn takes_item(&self, side: Side) -> bool {
        self.fields[side].iter().any(String::is_empty)
    }

    /// Whether an annotation's value passes `check` for the fields that it would be given back to.
    /// One value that does not decode would keep typed clients from listing the kind.
    pub(super) fn fits(
        &self,
        side: Side,
        value: &Value,
        check: fn(&Schema, &Value) -> bool,
    ) -> bool {
        let schemas = &self.schemas[side];
        let parts = match value {
            Value::Array(parts) if schemas.len() > 1 => parts,
            single => std::slice::from_ref(single),
        };
        let mut pairs = parts.iter().zip(schemas);
        parts.len() == schemas.len()
            && pairs.all(|(part, schema)| schema.as_ref().is_none_or(|schema| check(schema, part)))
    }

    /// Converts one item of the scope. `kept` is what the other direction kept for it.
    pub(super) fn run(&self, item: &mut Document<'_>, from: Side, kept: Option<&Value>) -> Outcome {
        let to = from.other();
        match &self.action {
            Action::Move => {
                for (source, target) in self.fields[from].iter().zip(&self.fields[to]) {
                    move_field(item, source, target);
                }
                Outcome::default()
            }
            Action::Preserve => {
                if let Some(kept) = kept {
                    self.put(item, to, kept.clone());
                }
                Outcome {
                    original: self.take(item, from).filter(|value| !value.is_null()),
                    failure: None,
                }
            }
            Action::Compute(functions) => self.compute(functions, item, from, kept),
        }
    }

    fn compute(
        &self,
        functions: &Sides<Function>,
        item: &mut Document<'_>,
        from: Side,
        kept: Option<&Value>,
    ) -> Outcome {
        let to = from.other();
        let Some(input) = self.take(item, from) else {
            return Outcome::default();
        };
        // Whether this value of the other side converts to the input.
        let gives_input = |value: &Value| {
            let back = self.call(functions, to, value).unwrap_or_default();
            same_data(&back, &input)
        };

        // If the kept value gives anything else, the field has been edited, and the edit wins.
        if let Some(kept) = kept
            && gives_input(kept)
        {
            self.put(item, to, kept.clone());
            return Outcome::default();
        }
        // The item changes its type, so what is left of it cannot stay.
        if self.takes_item(to) {
            *item = Document::NULL;
        } else if self.takes_item(from) && input.is_null() {
            *item = Document::Parsed(json!({}));
        }
        if input.is_null() {
            return Outcome::default();
        }

        let result = self.call(functions, from, &input);
        let failure = result.as_ref().err().cloned();
        let output = result.unwrap_or_default();
        let is_lossless = gives_input(&output);

        // Server-side apply converts an object with some parts left out, to see which fields are
        // still there. A null tells it that the other parts are, though they gave no value.
        if output.is_null() && (input.is_object() || self.fields[from].len() > 1) {
            for field in &self.fields[to] {
                item.put(field, Document::NULL);
            }
        }
        self.put(item, to, output);
        Outcome {
            original: (!is_lossless).then_some(input),
            failure,
        }
    }

    /// Calls a function. It is never called without a value, so that a fragment gains no field.
    fn call(
        &self,
        functions: &Sides<Function>,
        from: Side,
        input: &Value,
    ) -> Result<Value, String> {
        if input.is_null() {
            return Ok(Value::Null);
        }
        let output = functions[from].call(input)?;
        let count = self.fields[from.other()].len();
        match output {
            Value::Null => Ok(output),
            _ if count == 1 => Ok(self.value_of(from.other(), vec![output])),
            Value::Array(parts) if parts.len() == count => Ok(self.value_of(from.other(), parts)),
            _ => Err(format!(
                "the conversion must give a tuple of {count} values"
            )),
        }
    }

    /// Removes one side's fields, and returns their value. Returns `None`, and removes nothing,
    /// if one cannot be parsed.
    fn take(&self, item: &mut Document<'_>, side: Side) -> Option<Value> {
        let mut parts = Vec::new();
        for field in &self.fields[side] {
            parts.push(match item.get(field) {
                Some(part) => part.to_value()?,
                None => Value::Null,
            });
        }
        for field in &self.fields[side] {
            item.remove(field);
        }
        Some(self.value_of(side, parts))
    }

    /// The value of one side's fields: that of the only one, or a tuple, or null if none is set.
    fn value_of(&self, side: Side, mut parts: Vec<Value>) -> Value {
        for (part, schema) in parts.iter_mut().zip(&self.schemas[side]) {
            if let Some(schema) = schema {
                schema.remove_unset_fields(part);
            }
        }
        if parts.len() == 1 || parts.iter().all(Value::is_null) {
            return parts.pop().unwrap_or_default();
        }
        Value::Array(parts)
    }

    /// Reverses [`Self::take`].
    fn put(&self, item: &mut Document<'_>, side: Side, value: Value) {
        let fields = &self.fields[side];
        let parts = match value {
            Value::Array(parts) if fields.len() > 1 => parts,
            single => vec![single],
        };
        for (field, part) in fields.iter().zip(parts) {
            if !part.is_null() {
                item.put(field, Document::Parsed(part));
            }
        }
    }
}

/// Where a location is after the fields at `sources` have gone to `targets`.
///
/// A value that `moves` keeps its structure. Otherwise each part of a source affects the whole of
/// every target.
pub(super) fn follow(
    location: &Location,
    sources: &[Location],
    targets: &[Location],
    moves: bool,
) -> Vec<Location> {
    let arrivals = |source: &Location, rest: &[Segment]| -> Vec<Location> {
        let position = location.position_in(source);
        let targets = targets.iter().map(|target| target.at(&position).0);
        targets
            .map(|target| Location([&target, rest].concat()))
            .collect()
    };

    let mut found = vec![location.clone()];
    for source in sources {
        if let Some(rest) = location.below(source) {
            return arrivals(source, if moves { rest } else { &[Segment::All] });
        }
        if location.includes_all() && source.below(&location.without_all()).is_some() {
            found.extend(arrivals(source, &[Segment::All]));
        }
    }
    found
}

/// Moves a field, and removes the objects that were there only to hold it.
fn move_field(document: &mut Document<'_>, from: &str, to: &str) {
    let Some(field) = document.remove(from) else {
        return;
    };
    if !field.is_null()
        && let Some(blocked) = document.put(to, field)
    {
        // A scalar or a list is in the way, so the field stays where it was.
        document.put(from, blocked);
        return;
    }

    for parent in ancestors(from) {
        if Path::new(to).below(parent).is_some() {
            break;
        }
        document.remove_if_empty(parent);
    }
}
