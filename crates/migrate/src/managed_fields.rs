//! Carries the record of who owns which field to another version.

use crate::{Error, object::items};
use serde_json::{Map, Value, json};

/// The object's `managedFields`, with each entry at the version of `converted`, which is the same object there.
///
/// An entry is turned into a skeleton of the object, and that is converted like any other fragment.
pub(crate) fn converted(
    object: &Value,
    converted: &Value,
    convert: impl Fn(&Value) -> Result<Value, Error>,
) -> Result<Vec<Value>, Error> {
    let mut entries: Vec<Value> = Vec::new();
    for mut entry in items(&object["metadata"]["managedFields"])
        .iter()
        .filter(|it| it["fieldsV1"].is_object())
        .cloned()
    {
        if entry["apiVersion"] != converted["apiVersion"] {
            let Value::Object(mut fragment) = skeleton(&entry["fieldsV1"]) else {
                continue;
            };
            fragment.insert("apiVersion".to_owned(), entry["apiVersion"].take());
            let fragment =
                crate::object::without(&convert(&fragment.into())?, &["apiVersion", "kind"]);
            entry["apiVersion"] = converted["apiVersion"].clone();
            entry["fieldsV1"] = claims(&fragment, converted).into();
        }
        let is_same_owner = |it: &&mut Value| {
            ["manager", "operation", "subresource"]
                .iter()
                .all(|key| it[key] == entry[key])
        };
        match entries.iter_mut().find(is_same_owner) {
            Some(earlier) => json_patch::merge(&mut earlier["fieldsV1"], &entry["fieldsV1"]),
            None => entries.push(entry),
        }
    }
    entries.retain(|entry| entry["fieldsV1"] != json!({}));
    Ok(entries)
}

/// Conversion never looks into a list or at a value, so the claims on one can ride along as a text.
fn skeleton(claims: &Value) -> Value {
    let fields = claims
        .as_object()
        .into_iter()
        .flatten()
        .filter_map(|(key, below)| Some((key.strip_prefix("f:")?, below)));
    let fields: Map<String, Value> = fields
        .map(|(name, below)| (name.to_owned(), skeleton(below)))
        .collect();
    if fields.is_empty() {
        claims.to_string().into()
    } else {
        fields.into()
    }
}

fn claims(skeleton: &Value, object: &Value) -> Map<String, Value> {
    let claim = |(name, below): (&String, &Value)| {
        let field = object.get(name)?;
        let below = match below.as_str() {
            Some(leaf) => serde_json::from_str(leaf)
                .ok()
                .filter(|_| field.is_array())
                .unwrap_or_default(),
            None => Some(claims(below, field)).filter(|below| !below.is_empty())?,
        };
        Some((format!("f:{name}"), Value::Object(below)))
    };
    skeleton
        .as_object()
        .into_iter()
        .flatten()
        .filter_map(claim)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn claims_follow_their_fields_and_one_owner_keeps_one_entry() {
        let entry = |version, fields| json!({"manager": "m", "operation": "Update", "apiVersion": version, "fieldsV1": fields});
        let old = json!({"f:spec": {".": {}, "f:cmd": {}, "f:gone": {}, "f:ports": {r#"k:{"port":1}"#: {"f:port": {}}}}});
        let object = json!({"metadata": {"managedFields": [entry("a/v1", old), entry("a/v2", json!({"f:status": {}}))]}});
        let new = json!({"apiVersion": "a/v2", "spec": {"run": {"command": "x"}, "ports": [{"port": 1}]}});
        let convert = |fragment: &Value| {
            let spec = &fragment["spec"];
            Ok(
                json!({"spec": {"run": {"command": spec["cmd"]}, "gone": spec["gone"], "ports": spec["ports"]}}),
            )
        };
        let spec =
            json!({"f:run": {"f:command": {}}, "f:ports": {r#"k:{"port":1}"#: {"f:port": {}}}});
        assert_eq!(
            converted(&object, &new, convert).unwrap(),
            [entry("a/v2", json!({"f:spec": spec, "f:status": {}}))]
        );
    }
}
