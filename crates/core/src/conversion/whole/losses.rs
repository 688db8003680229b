//! Finds the fields that a round trip changes, keeps them in annotations, and gives them back.

use crate::{
    conversion::{
        data::same_data,
        document::Document,
        endpoints::Endpoints,
        fingerprint::{Fingerprint, pair},
        scope::Scope,
        side::Side,
        stash::{Kept, Stash, annotation_key},
    },
    location::{Location, Segment},
    schema::{Schema, Shape},
};
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};

/// What can be lost of one version.
///
/// A kept value is `{"was": ORIGINAL, "became": RESULT}`, with null for an unset field. While the
/// round trip still gives that result, nobody has edited the field at the other version.
#[derive(Debug)]
pub(super) struct Losses {
    pub(super) schema: Schema,
    /// The pattern of each field that can be kept, by the key of its annotation.
    patterns: BTreeMap<String, Location>,
    /// The same, the other way round.
    keys: BTreeMap<Location, String>,
}

impl Losses {
    /// The top-level fields in `skipped` are never kept.
    pub(super) fn new(endpoints: &Endpoints<'_>, side: Side, skipped: &[&str]) -> Self {
        let schema = endpoints.schemas[side].clone();
        let mut all = Vec::new();
        collect_patterns(&schema, &Location::default(), &mut all);

        let mut keys = BTreeMap::new();
        for pattern in all {
            let is_status = endpoints.has_status && pattern.is_in("status");
            if !is_status && !skipped.iter().any(|field| pattern.is_in(field)) {
                let key = annotation_key(
                    &endpoints.prefix,
                    &format!("{}.{pattern}", endpoints.versions[side]),
                );
                keys.insert(pattern, key);
            }
        }
        let patterns = keys
            .iter()
            .map(|(pattern, key)| (key.clone(), pattern.clone()));
        Self {
            schema,
            patterns: patterns.collect(),
            keys,
        }
    }

    /// The annotations that turn `back`, the result of a round trip, into `original`.
    pub(super) fn annotations(&self, original: &Value, back: Value) -> Vec<(String, String)> {
        let differences = self.differences(original, &back);
        let mut back = Document::Parsed(back);
        let mut annotations = Vec::new();
        for (pattern, kept) in differences {
            if let Some(key) = self.keys.get(&pattern) {
                let text = self.stash(key, &pattern).encode(kept, &mut back);
                annotations.push((key.clone(), text));
            }
        }
        annotations
    }

    /// Removes this version's annotations, and returns their keys and texts.
    pub(super) fn remove_annotations(&self, document: &mut Document<'_>) -> Vec<(String, String)> {
        let mut removed = Vec::new();
        for key in document.annotation_keys() {
            if self.patterns.contains_key(&key)
                && let Some(text) = document.remove_annotation(&key)
            {
                removed.push((key, text));
            }
        }
        removed
    }

    /// In how many places `back`, the result of a round trip, differs from `original`.
    pub(super) fn count(&self, original: &Value, back: &Value) -> usize {
        self.differences(original, back)
            .values()
            .map(Kept::len)
            .sum()
    }

    /// Puts back the kept values whose fields nobody has edited.
    ///
    /// A field can also be edited through another that it is joined with. So an annotation is
    /// passed over if it would make `count_losses` grow, which says how far an object is from
    /// converting back to what the client sent.
    pub(super) fn restore(
        &self,
        as_made: Value,
        annotations: &[(String, String)],
        count_losses: impl Fn(&Value) -> usize,
    ) -> Value {
        if annotations.is_empty() {
            return as_made;
        }
        // Items are recognized as the function made them, so this copy stays unchanged.
        let mut document = Document::Parsed(as_made.clone());
        let mut with = |mut object: Value, (key, text): &(String, String)| {
            if let Some(pattern) = self.patterns.get(key) {
                for (position, kept) in self.stash(key, pattern).decode(text, &mut document) {
                    self.restore_one(&mut object, &pattern.at(&position), &kept);
                }
            }
            object
        };

        let mut object = annotations.iter().fold(as_made.clone(), &mut with);
        let losses = count_losses(&object);
        if losses > 0 {
            let allowed = count_losses(&as_made);
            if losses > allowed {
                object = as_made.clone();
                for annotation in annotations {
                    let candidate = with(object.clone(), annotation);
                    if count_losses(&candidate) <= allowed {
                        object = candidate;
                    }
                }
            }
        }
        remove_incomplete(&mut object, &as_made, &self.schema);
        object
    }

    fn restore_one(&self, object: &mut Value, location: &Location, kept: &Value) {
        let current = location.get(object).unwrap_or(&Value::Null);
        if self.fits(location, kept, Schema::admits) && same_data(current, &kept["became"]) {
            match &kept["was"] {
                Value::Null => location.set(object, None),
                original => location.insert(object, original.clone()),
            }
        }
    }

    pub(super) fn is_well_formed(&self, key: &str, text: &str) -> Option<bool> {
        let pattern = self.patterns.get(key)?;
        let stash = self.stash(key, pattern);
        Some(stash.is_well_formed(text, |kept| self.fits(pattern, kept, Schema::allows)))
    }

    fn fits(&self, location: &Location, kept: &Value, check: fn(&Schema, &Value) -> bool) -> bool {
        let found = kept.get("was").zip(self.schema.find(location));
        found.is_some_and(|(original, schema)| check(schema, original))
    }

    fn differences(&self, original: &Value, back: &Value) -> BTreeMap<Location, Kept> {
        let mut differences = BTreeMap::new();
        compare(
            &self.schema,
            original,
            back,
            &Location::default(),
            &[],
            &mut differences,
        );
        differences
    }

    fn stash(&self, key: &str, pattern: &Location) -> Stash {
        Stash::new(key.to_owned(), &Scope::split(pattern).0, &self.schema)
    }
}

/// Removes each optional object that only kept values have brought back, if it lacks a required
/// field. The client removed that object.
fn remove_incomplete(value: &mut Value, as_made: &Value, schema: &Schema) {
    for segment in Segment::children(value) {
        let Some((child, schema)) = segment.get(value).zip(schema.child(&segment)) else {
            continue;
        };
        let Some(before) = segment.get(as_made) else {
            if child.is_object() && !schema.required && !schema.allows(child) {
                Location(vec![segment]).set(value, None);
            }
            continue;
        };
        if child != before
            && let Some(child) = segment.get_mut(value)
        {
            remove_incomplete(child, before, schema);
        }
    }
}

fn collect_patterns(schema: &Schema, pattern: &Location, patterns: &mut Vec<Location>) {
    let children: Vec<(Segment, &Schema)> = match &schema.shape {
        Shape::Struct(fields) => fields
            .iter()
            .map(|(name, field)| (Segment::Field(name.clone()), field))
            .collect(),
        Shape::List(item) | Shape::Map(item) => vec![(Segment::Each, item)],
        _ => Vec::new(),
    };
    for (segment, child) in children {
        let below = pattern.join(segment);
        collect_patterns(child, &below, patterns);
        patterns.push(below);
    }
}

/// Records the innermost places where `back` differs from `original`.
fn compare(
    schema: &Schema,
    original: &Value,
    back: &Value,
    pattern: &Location,
    position: &[Segment],
    differences: &mut BTreeMap<Location, Kept>,
) {
    if same_data(original, back) {
        return;
    }
    let mut descend = |schema: &Schema, segment: Segment| {
        let original = segment.get(original).unwrap_or(&Value::Null);
        let back = segment.get(back).unwrap_or(&Value::Null);
        if let Segment::Field(_) = segment {
            compare(
                schema,
                original,
                back,
                &pattern.join(segment),
                position,
                differences,
            );
        } else {
            let position = [position, &[segment]].concat();
            compare(
                schema,
                original,
                back,
                &pattern.join(Segment::Each),
                &position,
                differences,
            );
        }
    };

    match (&schema.shape, original, back) {
        // An object is kept whole if it has a field that no path can name.
        (Shape::Struct(fields), Value::Object(set), Value::Object(_) | Value::Null)
            if (back.is_object() || !set.is_empty())
                && set.keys().all(|name| fields.contains_key(name))
                && !fields.keys().any(|name| name.contains(['.', '['])) =>
        {
            for (name, field) in fields {
                descend(field, Segment::Field(name.clone()));
            }
        }
        (Shape::Map(entry), Value::Object(these), Value::Object(those)) => {
            let keys: BTreeSet<&String> = these.keys().chain(those.keys()).collect();
            for key in keys {
                descend(entry, Segment::Key(key.clone()));
            }
        }
        (Shape::List(item), Value::Array(these), Value::Array(those))
            if are_in_step(these, those) =>
        {
            for index in 0..these.len() {
                descend(item, Segment::Index(index));
            }
        }
        _ => {
            let kept = differences.entry(pattern.clone()).or_default();
            kept.insert(position.to_vec(), json!({"was": original, "became": back}));
        }
    }
}

/// Whether each item came back in its own place. A list that a function sorts or filters is kept
/// whole, since what one item lost must not be given to another.
fn are_in_step(original: &[Value], back: &[Value]) -> bool {
    let before = Fingerprint::of_each(original);
    let before: Vec<&Fingerprint> = before.iter().collect();
    let after = Fingerprint::of_each(back);
    let mut pairs = pair(&before, &after, false).into_iter().enumerate();
    original.len() == back.len() && pairs.all(|(old, new)| new.is_none_or(|new| new == old))
}
