//! Finds where a function takes a field, by changing the field and seeing what else changes.

use crate::{
    conversion::data::same_data,
    location::{Location, Segment},
    schema::{Schema, Shape},
};
use serde_json::{Value, json};
use std::collections::BTreeSet;

const MILLENNIUM: &str = "2000-01-01T00:00:00Z";

/// A number that no usual change of unit rounds to zero, and that is still a port.
const LARGE: i64 = 60_000;

/// The locations in the converted object that depend on `location`. `None` if that cannot be told,
/// because the changed object does not convert, or converts to the same.
pub(super) fn targets(
    location: &Location,
    object: &Value,
    schema: &Schema,
    convert: impl Fn(&Value) -> Option<Value>,
) -> Option<Vec<Location>> {
    let place = location.without_all();
    let schema = schema.find(&place)?;
    let value = place.get(object).filter(|value| !value.is_null());
    let value = value.cloned().unwrap_or_else(|| schema.minimal());
    let is_container = value.is_object() || value.is_array();

    let mut changed = object.clone();
    place.set(&mut changed, Some(another(value, schema)));

    let mut found = Vec::new();
    collect_changes(
        &convert(object)?,
        &convert(&changed)?,
        Location::default(),
        &mut found,
    );
    if found.is_empty() {
        return None;
    }
    if is_container && !location.includes_all() {
        return Some(vec![common_ancestor(&found, value_depth(&place, object))]);
    }
    Some(
        found
            .iter()
            .map(|target| target.join(Segment::All))
            .collect(),
    )
}

/// A value of the same type in which every scalar differs.
pub(super) fn another(value: Value, schema: &Schema) -> Value {
    if let Some(choice) = schema.choices.iter().find(|choice| **choice != value) {
        return choice.clone();
    }
    match (&schema.shape, value) {
        (_, Value::Bool(flag)) => json!(!flag),
        (_, Value::Number(number)) => {
            let [small, large] =
                [0, LARGE].map(|number| number.clamp(*schema.range.start(), *schema.range.end()));
            json!(if number.as_i64() == Some(small) {
                large
            } else {
                small
            })
        }
        (Shape::Time, time) if time == MILLENNIUM => json!("1970-01-01T00:00:00Z"),
        (Shape::Time, _) => json!(MILLENNIUM),
        (_, Value::String(text)) => json!(format!("1{text}")),
        (Shape::List(item), Value::Array(items)) => items
            .into_iter()
            .map(|value| another(value, item))
            .collect(),
        (_, Value::Object(mut fields)) => {
            for (name, field) in &mut fields {
                if let Some(schema) = schema.child(&Segment::Field(name.clone())) {
                    *field = another(field.take(), schema);
                }
            }
            fields.into()
        }
        (_, other) => other,
    }
}

/// Collects the innermost locations at which two values differ.
fn collect_changes(one: &Value, other: &Value, location: Location, found: &mut Vec<Location>) {
    let children: BTreeSet<Segment> = match (one, other) {
        _ if same_data(one, other) => return,
        (Value::Object(these), Value::Object(those)) => these
            .keys()
            .chain(those.keys())
            .cloned()
            .map(Segment::Field)
            .collect(),
        (Value::Null, Value::Object(those)) if !those.is_empty() => {
            those.keys().cloned().map(Segment::Field).collect()
        }
        (Value::Array(these), Value::Array(those)) if these.len() == those.len() => {
            (0..these.len()).map(Segment::Index).collect()
        }
        _ => return found.push(location),
    };
    for segment in children {
        let one = segment.get(one).unwrap_or(&Value::Null);
        let other = segment.get(other).unwrap_or(&Value::Null);
        collect_changes(one, other, location.join(segment), found);
    }
}

/// How many levels the value at `place` has at least, above its first scalar.
fn value_depth(place: &Location, object: &Value) -> usize {
    fn depth(value: &Value) -> usize {
        let below = match value {
            Value::Object(fields) => fields.values().map(depth).min(),
            Value::Array(items) => items.iter().map(depth).min(),
            _ => None,
        };
        below.map_or(0, |levels| levels + 1)
    }
    place.get(object).map_or(0, depth)
}

/// The innermost location that holds all of these, at least `levels` above each. A list with one
/// item then stands for the list, and not for that item.
fn common_ancestor(locations: &[Location], levels: usize) -> Location {
    let mut ancestor = locations.first().cloned().unwrap_or_default();
    for location in locations {
        let pairs = ancestor.0.iter().zip(&location.0);
        let shared = pairs.take_while(|(one, other)| one == other).count();
        ancestor
            .0
            .truncate(shared.min(location.0.len().saturating_sub(levels).max(1)));
    }
    ancestor
}
