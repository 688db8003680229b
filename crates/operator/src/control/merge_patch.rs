//! The JSON merge patch between two values (RFC 7386).

use serde_json::{Map, Value};

/// The fields to set, and as nulls those to remove, to get from `old` to `new`.
pub(super) fn between(old: &Value, new: &Value) -> Map<String, Value> {
    let mut patch = Map::new();
    for (name, value) in new
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(name, value)| old[*name] != **value)
    {
        let both_objects = value.is_object() && old[name].is_object();
        patch.insert(
            name.clone(),
            if both_objects {
                between(&old[name], value).into()
            } else {
                value.clone()
            },
        );
    }
    let removed = old
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(name, value)| !value.is_null() && new.get(name).is_none());
    patch.extend(removed.map(|(name, _)| (name.clone(), Value::Null)));
    patch
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn it_names_only_what_changed() {
        let old = json!({"same": 1, "gone": {"a": 1}, "list": [1, 2], "map": {"a": 1, "b": 2}, "retyped": 1});
        let new = json!({"same": 1, "list": [1], "map": {"a": 1, "c": 3}, "retyped": {"a": 1}});
        let patch = Value::from(between(&old, &new));
        assert_eq!(
            patch,
            json!({"gone": null, "list": [1], "map": {"b": null, "c": 3}, "retyped": {"a": 1}})
        );
        assert!(between(&new, &new).is_empty());
    }
}
