//! Decodes listed objects leniently, so that a damaged one can still be shown.

use kube::{Resource, api::ObjectMeta};
use serde::de::DeserializeOwned;
use serde_json::{Value, json, value::RawValue};
use std::collections::BTreeMap;

type Fields<'a> = BTreeMap<String, &'a RawValue>;

/// Decodes as much of an object as possible. The second value says why the rest was left out.
///
/// A stored object may lack a spec, and no webhook checks what is written to its status or its
/// `managedFields`.
pub(crate) fn decode<K>(json: &RawValue) -> (K, Option<serde_json::Error>)
where
    K: Resource + DeserializeOwned + Default,
{
    if let Ok(object) = serde_json::from_str(json.get()) {
        return (object, None);
    }

    let fields = fields_of(json);
    let metadata = decode_metadata(&fields).unwrap_or_default();
    let status = field_or(&fields, "status", Value::Null);
    match status.and_then(|status| assemble(&metadata, &fields, status)) {
        Ok(object) => (object, None),
        Err(error) => {
            // Try again without the status: the spec may say which Cluster the object belongs to.
            let mut object: K = assemble(&metadata, &fields, Value::Null).unwrap_or_default();
            *object.meta_mut() = metadata;
            (object, Some(error))
        }
    }
}

fn fields_of(json: &RawValue) -> Fields<'_> {
    serde_json::from_str(json.get()).unwrap_or_default()
}

fn field_or(fields: &Fields<'_>, name: &str, default: Value) -> serde_json::Result<Value> {
    match fields.get(name) {
        Some(json) => serde_json::from_str(json.get()),
        None => Ok(default),
    }
}

fn decode_metadata(object: &Fields<'_>) -> Option<ObjectMeta> {
    let mut metadata = fields_of(object.get("metadata")?);
    metadata.remove("managedFields");
    let json = serde_json::to_string(&metadata).ok()?;
    serde_json::from_str(&json).ok()
}

fn assemble<K: DeserializeOwned>(
    metadata: &ObjectMeta,
    object: &Fields<'_>,
    status: Value,
) -> serde_json::Result<K> {
    let spec = field_or(object, "spec", json!({}))?;
    serde_json::from_value(json!({"metadata": metadata, "spec": spec, "status": status}))
}
