//! Compares two objects, and names the paths at which they differ.

use serde_json::Value;

/// The paths at which `before` has data that `after` lacks, or has with another value.
///
/// Go's encoder adds nulls, empty strings and empty collections freely, so their absence does not
/// count as a loss.
pub(crate) fn lost(before: &Value, after: &Value) -> Vec<String> {
    let mut paths = Vec::new();
    collect_lost(before, after, String::new(), &mut paths);
    paths
}

/// The paths at which the two differ.
pub(crate) fn changed(one: &Value, other: &Value) -> Vec<String> {
    let mut paths = [lost(one, other), lost(other, one)].concat();
    paths.sort();
    paths.dedup();
    paths
}

fn collect_lost(before: &Value, after: &Value, path: String, paths: &mut Vec<String>) {
    match (before, after) {
        _ if before == after || (is_empty(before) && is_empty(after)) => {}
        (Value::Null, _) => {}
        (Value::Object(fields), Value::Object(_)) => {
            let dot = if path.is_empty() { "" } else { "." };
            for (name, field) in fields {
                collect_lost(field, &after[name], format!("{path}{dot}{name}"), paths);
            }
        }
        (Value::Array(items), Value::Array(others)) if items.len() == others.len() => {
            for (index, (item, other)) in items.iter().zip(others).enumerate() {
                collect_lost(item, other, format!("{path}[{index}]"), paths);
            }
        }
        // The API server writes 1.0 as 1.
        (Value::Number(one), Value::Number(other))
            if one.is_f64() != other.is_f64() && one.as_f64() == other.as_f64() => {}
        _ => paths.push(path),
    }
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::Object(fields) => fields.values().all(is_empty),
        Value::Array(items) => items.is_empty(),
        value => value.is_null() || value == "",
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn empty_values_and_added_fields_are_not_losses() {
        for (before, after, expected) in [
            (
                json!({"a": null, "b": {"c": "", "d": []}}),
                json!({}),
                vec![],
            ),
            (json!({"a": 1.0}), json!({"a": 1, "more": 2}), vec![]),
            (json!({"a": 0, "b": false}), json!({}), vec!["a", "b"]),
            (
                json!({"a": {"b": [{"c": 1, "d": 2}]}}),
                json!({"a": {"b": [{"c": 1}]}}),
                vec!["a.b[0].d"],
            ),
            (
                json!({"a": [1, 2], "b": ""}),
                json!({"a": [1], "b": "x"}),
                vec!["a", "b"],
            ),
            (
                json!({"a": 9007199254740993u64}),
                json!({"a": 9007199254740992u64}),
                vec!["a"],
            ),
        ] {
            assert_eq!(lost(&before, &after), expected, "{before}");
        }
        assert_eq!(
            changed(&json!({"a": 1, "b": 1}), &json!({"b": 2, "c": 1})),
            ["a", "b", "c"]
        );
    }
}
