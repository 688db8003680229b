//! The JSON merge patch between two values (RFC 7386).

use serde_json::{Map, Value};

/// The patch that turns `old` into `new`: the fields to set, and a null for each field to remove.
pub(super) fn between(old: &Value, new: &Value) -> Map<String, Value> {
    let mut patch = Map::new();

    if let Some(new_fields) = new.as_object() {
        for (name, new_value) in new_fields {
            let old_value = &old[name];
            if old_value == new_value {
                continue;
            }
            let change = if old_value.is_object() && new_value.is_object() {
                between(old_value, new_value).into()
            } else {
                new_value.clone()
            };
            patch.insert(name.clone(), change);
        }
    }

    if let Some(old_fields) = old.as_object() {
        for (name, old_value) in old_fields {
            if !old_value.is_null() && new.get(name).is_none() {
                patch.insert(name.clone(), Value::Null);
            }
        }
    }

    patch
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn it_names_only_what_changed() {
        let old = json!({
            "same": 1,
            "gone": {"a": 1},
            "list": [1, 2],
            "map": {"a": 1, "b": 2},
            "retyped": 1,
        });
        let new = json!({"same": 1, "list": [1], "map": {"a": 1, "c": 3}, "retyped": {"a": 1}});
        let patch = Value::from(between(&old, &new));
        assert_eq!(
            patch,
            json!({"gone": null, "list": [1], "map": {"b": null, "c": 3}, "retyped": {"a": 1}})
        );
        assert!(between(&new, &new).is_empty());
    }
}
