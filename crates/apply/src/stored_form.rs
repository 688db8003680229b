//! Rewrites the parts of a manifest that the control plane does not store as they are written.

use crate::{
    field_set,
    json::{remove_field, text},
    managed_fields,
};
use data_encoding::BASE64;
use serde_json::{Value, json};

/// The manifest in the form that the server stores. An apply of this form manages exactly the
/// stored fields, and so can remove them later.
pub(crate) fn of(manifest: &Value) -> Value {
    let api_version = text(&manifest["apiVersion"]);
    let kind = text(&manifest["kind"]);
    if api_version == "v1" && kind == "Secret" {
        // A malformed Secret is sent as it is, for the server to refuse.
        return with_string_data_encoded(manifest.clone()).unwrap_or_else(|| manifest.clone());
    }

    let mut object = manifest.clone();
    let is_cluster_role = api_version.starts_with("rbac.") && kind == "ClusterRole";
    if is_cluster_role && manifest["aggregationRule"].is_object() {
        // A controller overwrites the rules of an aggregated role.
        remove_field(&mut object, "rules");
    }
    object
}

/// Moves `stringData` into `data`. If the server did that, the keys in `data` would have no manager
/// and no apply would ever remove them. `None` if either field is malformed.
fn with_string_data_encoded(mut secret: Value) -> Option<Value> {
    let string_data = match secret.as_object_mut()?.remove("stringData") {
        None | Some(Value::Null) => return Some(secret),
        Some(Value::Object(string_data)) => string_data,
        Some(_) => return None,
    };
    for (key, value) in string_data {
        let data = &mut secret["data"];
        if !data.is_null() && !data.is_object() {
            return None;
        }
        let text = if value.is_null() { "" } else { value.as_str()? };
        data[key] = json!(BASE64.encode(text.as_bytes()));
    }
    Some(secret)
}

/// The keys of a live Secret that `manager` once applied as `stringData`, and that are neither in
/// `desired` nor managed by anybody else. kubectl's server-side apply leaves such keys behind.
pub(crate) fn dropped_keys(live: &Value, desired: &Value, manager: &str) -> Vec<String> {
    let Some(data) = live["data"].as_object() else {
        return Vec::new();
    };
    let mut dropped = Vec::new();
    for key in data.keys() {
        let as_string_data = managers_of_key(live, "stringData", key);
        let is_only_ours = !as_string_data.is_empty()
            && as_string_data.iter().all(|name| *name == manager)
            && managers_of_key(live, "data", key).is_empty();
        if is_only_ours && desired["data"].get(key).is_none() {
            dropped.push(key.clone());
        }
    }
    dropped
}

/// The managers of one key in a Secret's `data` or `stringData`.
fn managers_of_key<'a>(secret: &'a Value, field: &str, key: &str) -> Vec<&'a str> {
    let mut managers = Vec::new();
    for entry in managed_fields::entries(secret) {
        let keys = field_set::of_field(&entry["fieldsV1"], field);
        if !field_set::of_field(keys, key).is_null() {
            managers.push(text(&entry["manager"]));
        }
    }
    managers
}
