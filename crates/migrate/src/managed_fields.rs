//! Converts `managedFields` to another version.
//!
//! A conversion works on objects, and not on field sets. So each field set is turned into a
//! skeleton of an object that has just those fields. The skeleton is converted, and then turned
//! back into a field set.

use crate::{
    error::Error,
    object::{fields, managed_fields, without},
};
use serde_json::{Map, Value, json};

/// The `managedFields` of `object`, with each entry at the version of `converted`, which is the
/// same object after conversion. `convert_fragment` converts part of an object to that version.
pub(crate) fn convert(
    object: &Value,
    converted: &Value,
    convert_fragment: impl Fn(&Value) -> Result<Value, Error>,
) -> Result<Vec<Value>, Error> {
    let mut entries: Vec<Value> = Vec::new();
    for entry in managed_fields(object) {
        if !entry["fieldsV1"].is_object() {
            continue;
        }

        let mut entry = entry.clone();
        if entry["apiVersion"] != converted["apiVersion"] {
            let Value::Object(mut skeleton) = to_skeleton(&entry["fieldsV1"]) else {
                continue;
            };
            skeleton.insert("apiVersion".to_owned(), entry["apiVersion"].take());
            let skeleton = convert_fragment(&Value::Object(skeleton))?;
            let skeleton = without(&skeleton, &["apiVersion", "kind"]);
            entry["apiVersion"] = converted["apiVersion"].clone();
            entry["fieldsV1"] = Value::Object(to_field_set(&skeleton, converted));
        }

        // A manager may have had an entry for each version, and those become one.
        match entries
            .iter_mut()
            .find(|other| is_same_manager(other, &entry))
        {
            Some(earlier) => json_patch::merge(&mut earlier["fieldsV1"], &entry["fieldsV1"]),
            None => entries.push(entry),
        }
    }
    entries.retain(|entry| entry["fieldsV1"] != json!({}));
    Ok(entries)
}

fn is_same_manager(one: &Value, other: &Value) -> bool {
    ["manager", "operation", "subresource"]
        .iter()
        .all(|key| one[key] == other[key])
}

/// A conversion never looks into a list or at a value. So the field set of a list or a value is
/// encoded as a string, which the conversion moves unchanged.
fn to_skeleton(field_set: &Value) -> Value {
    let mut skeleton = Map::new();
    for (key, children) in fields(field_set) {
        if let Some(name) = key.strip_prefix("f:") {
            skeleton.insert(name.to_owned(), to_skeleton(children));
        }
    }
    if skeleton.is_empty() {
        Value::String(field_set.to_string())
    } else {
        Value::Object(skeleton)
    }
}

/// Reverses [`to_skeleton`], and leaves out the fields that `object` does not have.
fn to_field_set(skeleton: &Value, object: &Value) -> Map<String, Value> {
    let mut field_set = Map::new();
    for (name, below) in fields(skeleton) {
        let Some(field) = object.get(name) else {
            continue;
        };
        let children = match below.as_str() {
            Some(encoded) if field.is_array() => serde_json::from_str(encoded).unwrap_or_default(),
            Some(_) => Map::new(),
            None => {
                let children = to_field_set(below, field);
                if children.is_empty() {
                    continue;
                }
                children
            }
        };
        field_set.insert(format!("f:{name}"), Value::Object(children));
    }
    field_set
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(api_version: &str, field_set: Value) -> Value {
        json!({
            "manager": "m",
            "operation": "Update",
            "apiVersion": api_version,
            "fieldsV1": field_set,
        })
    }

    /// Moves `spec.cmd` to `spec.run.command`.
    fn to_v2(fragment: &Value) -> Result<Value, Error> {
        let spec = &fragment["spec"];
        Ok(json!({
            "spec": {"run": {"command": spec["cmd"]}, "gone": spec["gone"], "ports": spec["ports"]},
        }))
    }

    #[test]
    fn field_sets_follow_their_fields_and_one_manager_keeps_one_entry() {
        let ports = json!({r#"k:{"port":1}"#: {"f:port": {}}});
        let old = json!({"f:spec": {".": {}, "f:cmd": {}, "f:gone": {}, "f:ports": ports}});
        let entries = [entry("a/v1", old), entry("a/v2", json!({"f:status": {}}))];
        let object = json!({"metadata": {"managedFields": entries}});
        let converted = json!({
            "apiVersion": "a/v2",
            "spec": {"run": {"command": "x"}, "ports": [{"port": 1}]},
        });

        let spec = json!({"f:run": {"f:command": {}}, "f:ports": ports});
        assert_eq!(
            convert(&object, &converted, to_v2).unwrap(),
            [entry("a/v2", json!({"f:spec": spec, "f:status": {}}))]
        );
    }
}
