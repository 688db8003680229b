//! Makes a counterexample small enough to read.

use super::data::places;
use crate::schema::Schema;
use serde_json::{Value, json};

/// Simplifies an object, one value at a time, for as long as it `still_fails`.
pub(super) fn shrink(
    mut object: Value,
    schema: &Schema,
    still_fails: impl Fn(&Value) -> bool,
) -> Value {
    let mut is_smaller = true;
    while is_smaller {
        is_smaller = false;
        for place in places(&object) {
            let Some(value) = place.get(&object) else {
                continue;
            };
            for replacement in simpler(value, schema.find(&place)) {
                let mut candidate = object.clone();
                place.set(&mut candidate, replacement);
                if still_fails(&candidate) {
                    object = candidate;
                    is_smaller = true;
                    break;
                }
            }
        }
    }
    object
}

/// What to try in place of a value, the simplest first. `None` removes it. Each still fits the
/// schema, or the failure that remains could be one that no real object has.
fn simpler(value: &Value, schema: Option<&Schema>) -> Vec<Option<Value>> {
    let mut candidates = Vec::new();
    if !schema.is_some_and(|schema| schema.required) {
        candidates.push(None);
    }
    let Some(schema) = schema.filter(|schema| schema.choices.is_empty()) else {
        return candidates;
    };

    if let Some(number) = value.as_i64() {
        let smaller = [0, 1, number / 2].into_iter().filter(|smaller| {
            smaller.unsigned_abs() < number.unsigned_abs() && schema.range.contains(smaller)
        });
        candidates.extend(smaller.map(|smaller| Some(json!(smaller))));
    } else if let Some(text) = value.as_str()
        && !text.is_empty()
    {
        let half: String = text.chars().take(text.chars().count() / 2).collect();
        let half = json!(half);
        if schema.admits(&half) {
            candidates.push(Some(half));
        }
    }
    candidates
}
