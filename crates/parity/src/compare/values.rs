//! Finds the places where two objects differ.

use crate::outcome::{any_type, is_blank, type_name};
use serde_json::Value;
use slipway_apply::json::fields;
use slipway_core::{Location, Segment};
use std::collections::BTreeSet;

/// The places where `new` is not what `old` is. A blank value equals an absent one.
pub(crate) fn differences(old: &Value, new: &Value) -> Vec<Location> {
    let mut found = Vec::new();
    collect(old, new, &Location::default(), &mut found);
    found
}

fn collect(old: &Value, new: &Value, at: &Location, found: &mut Vec<Location>) {
    let is_equal = match (old, new) {
        _ if any_type(old).is_some() => !is_blank(new) && any_type(old) == Some(type_name(new)),
        (Value::Object(_), Value::Object(_) | Value::Null) | (Value::Null, Value::Object(_)) => {
            let both = fields(old).chain(fields(new));
            for name in BTreeSet::from_iter(both.map(|(name, _)| name)) {
                collect(&old[name], &new[name], &at.field(name), found);
            }
            return;
        }
        (Value::Array(olds), Value::Array(news)) if at.is_in("metadata") => {
            // Finalizers have no order.
            olds.len() == news.len() && olds.iter().all(|item| news.contains(item))
        }
        (Value::Array(olds), Value::Array(news)) if olds.len() == news.len() => {
            for (index, (old, new)) in olds.iter().zip(news).enumerate() {
                collect(old, new, &at.join(Segment::Index(index)), found);
            }
            return;
        }
        (Value::Number(old), Value::Number(new)) if old.is_f64() || new.is_f64() => {
            old.as_f64() == new.as_f64()
        }
        _ => old == new || (is_blank(old) && is_blank(new)),
    };
    if !is_equal {
        found.push(at.clone());
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::outcome::any;
    use serde_json::json;

    #[test]
    fn blanks_equal_absence_and_a_placeholder_needs_a_value_of_its_type() {
        let id = json!({"id": any(&json!("a"))});
        let finalizers = |list: Value| json!({"metadata": {"finalizers": list}});
        for (old, new, expected) in [
            (json!({"a": 0, "b": {"c": ""}}), json!({"d": []}), ""),
            (json!({"a": {"b": 1, "c": 2}}), json!({}), "a.b a.c"),
            (json!({"a": [{"b": 1}]}), json!({"a": [{}]}), "a[0].b"),
            (json!({"a": [1]}), json!({"a": [1, 1]}), "a"),
            (json!({"a": [1, 2]}), json!({"a": [2, 1]}), "a[0] a[1]"),
            (json!({"a": 1}), json!({"a": 1.0}), ""),
            (json!({"a": 1}), json!({"a": "1"}), "a"),
            (id.clone(), json!({"id": "b"}), ""),
            (id.clone(), json!({"id": 1}), "id"),
            (id.clone(), json!({"id": ""}), "id"),
            (id, json!({}), "id"),
            (finalizers(json!([1, 2])), finalizers(json!([2, 1])), ""),
        ] {
            let found = differences(&old, &new);
            let found: Vec<String> = found.iter().map(Location::to_string).collect();
            assert_eq!(found.join(" "), expected, "{old} and {new}");
        }
    }
}
