//! Lets a typed function convert a fragment that lacks required fields.
//!
//! Server-side apply converts such fragments to see which fields must stay. If the function could
//! not read them, fields that a client still applies would be removed.

use super::probe::another;
use crate::{
    conversion::data::same_data,
    schema::{Schema, Shape},
};
use serde_json::{Value, json};

/// Converts the object twice, with different made-up values in the required fields that it lacks.
/// What the two results agree on does not depend on those values.
///
/// `None` if no required field is missing, or if the function refuses the made-up values.
pub(super) fn convert_fragment(
    fragment: &Value,
    schema: &Schema,
    convert: impl Fn(&Value) -> Option<Value>,
) -> Option<Value> {
    let with_fillers = |round: usize| {
        let mut filled = fragment.clone();
        fill(&mut filled, schema, round);
        convert(&filled).filter(|_| filled != *fragment)
    };
    // The first round has zero values, which a function is the most likely to refuse.
    let mut converted = with_fillers(1)?;
    let other = with_fillers(0).or_else(|| with_fillers(2))?;
    keep_agreed(&mut converted, &other);

    // It has a spec only if the fragment has, whatever the function's own defaults.
    let fields = converted.as_object_mut()?;
    if fragment.get("spec").is_none() {
        fields.remove("spec");
    } else if other.get("spec").is_some() {
        fields.entry("spec").or_insert(json!({}));
    }
    Some(converted)
}

fn fill(value: &mut Value, schema: &Schema, round: usize) {
    match (&schema.shape, value) {
        (Shape::Struct(schemas), Value::Object(fields)) => {
            for (name, schema) in schemas {
                match fields.get_mut(name) {
                    Some(field) => fill(field, schema, round),
                    None if schema.required => {
                        fields.insert(name.clone(), filler(schema, round));
                    }
                    None => {}
                }
            }
        }
        (Shape::List(schema), Value::Array(items)) => {
            for item in items {
                fill(item, schema, round);
            }
        }
        (Shape::Map(schema), Value::Object(entries)) => {
            for entry in entries.values_mut() {
                fill(entry, schema, round);
            }
        }
        _ => {}
    }
}

/// A value that differs from that of the round before.
fn filler(schema: &Schema, round: usize) -> Value {
    (0..round).fold(schema.minimal(), |value, _| another(value, schema))
}

/// Removes the fields in which `value` differs from `other`. Returns whether the value stays.
fn keep_agreed(value: &mut Value, other: &Value) -> bool {
    match (value, other) {
        (Value::Object(fields), Value::Object(_)) => {
            let was_empty = fields.is_empty();
            fields.retain(|name, field| keep_agreed(field, &other[name]));
            was_empty || !fields.is_empty()
        }
        (Value::Array(items), Value::Array(others)) if items.len() == others.len() => {
            for (item, other) in items.iter_mut().zip(others) {
                if !keep_agreed(item, other) && !item.is_object() {
                    return false;
                }
            }
            true
        }
        (value, _) => same_data(value, other),
    }
}
