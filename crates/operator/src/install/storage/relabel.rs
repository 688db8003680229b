//! The last resort for entries of `managedFields` at a version that no manager can convert.

use serde_json::{Value, json};
use std::collections::BTreeSet;

/// The API server keeps only one of the entries that agree in all of these.
const IDENTITY: [&str; 4] = ["manager", "operation", "subresource", "apiVersion"];

/// Declares the entries at the API versions `from` to be at `to`. That is right for every field that
/// has not moved, whereas an entry at an unknown version fails every server-side apply.
pub(super) fn relabel(entries: Vec<Value>, from: &BTreeSet<String>, to: &str) -> Vec<Value> {
    let mut relabelled: Vec<Value> = Vec::new();
    for mut entry in entries {
        if from.iter().any(|version| entry["apiVersion"] == *version) {
            entry["apiVersion"] = json!(to);
        }
        let earlier = relabelled
            .iter_mut()
            .find(|other| IDENTITY.iter().all(|key| other[key] == entry[key]));
        match earlier {
            Some(earlier) => add_fields(&mut earlier["fieldsV1"], &entry["fieldsV1"]),
            None => relabelled.push(entry),
        }
    }
    relabelled
}

/// Adds one field set to another. `{}` stands for the field itself, which beside children is `.`.
fn add_fields(set: &mut Value, other: &Value) {
    let (Value::Object(set), Value::Object(other)) = (set, other) else {
        return;
    };
    if set.is_empty() != other.is_empty() {
        set.insert(".".to_owned(), json!({}));
    }
    for (key, children) in other {
        match set.get_mut(key) {
            Some(existing) => add_fields(existing, children),
            None => {
                set.insert(key.clone(), children.clone());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(manager: &str, api_version: &str, spec: Value) -> Value {
        json!({"manager": manager, "apiVersion": api_version, "fieldsV1": {"f:spec": spec}})
    }

    #[test]
    fn a_managers_entries_become_one_and_other_versions_stay() {
        let entries = vec![
            entry("m", "a/v1", json!({"f:a": {}, "f:b": {}})),
            entry("m", "a/v3", json!({"f:c": {}})),
            entry("n", "a/v1", json!({"f:d": {}})),
            entry("m", "a/v2", json!({"f:a": {}, "f:b": {"f:x": {}}})),
        ];
        let expected = [
            entry("m", "a/v2", json!({"f:a": {}, "f:b": {".": {}, "f:x": {}}})),
            entry("m", "a/v3", json!({"f:c": {}})),
            entry("n", "a/v2", json!({"f:d": {}})),
        ];
        let from = BTreeSet::from(["a/v1".to_owned()]);
        assert_eq!(relabel(entries, &from, "a/v2"), expected);
    }
}
