//! Restates the parts of a manifest that the control plane does not store as they are written.

use data_encoding::BASE64;
use serde_json::{Value, json};

/// The manifest with the fields that an apply should own, and can later take away.
pub(crate) fn of(manifest: &Value) -> Value {
    let mut object = manifest.clone();
    match (
        manifest["apiVersion"].as_str().unwrap_or_default(),
        manifest["kind"].as_str().unwrap_or_default(),
    ) {
        ("v1", "Secret") => {
            // A malformed one goes as it is, for the server to refuse.
            object = with_string_data_encoded(object).unwrap_or_else(|| manifest.clone());
        }
        // A controller fills in the rules, over whatever the manifest says.
        (version, "ClusterRole")
            if version.starts_with("rbac.") && manifest["aggregationRule"].is_object() =>
        {
            object.as_object_mut().map(|fields| fields.remove("rules"));
        }
        _ => {}
    }
    object
}

/// The server moves `stringData` into `data`, where a key has no owner and would stay for ever.
fn with_string_data_encoded(mut secret: Value) -> Option<Value> {
    let texts = secret
        .as_object_mut()?
        .remove("stringData")
        .filter(|texts| !texts.is_null())
        .unwrap_or(json!({}));
    for (key, text) in texts.as_object()? {
        let data = Some(&mut secret["data"]).filter(|data| data.is_null() || data.is_object())?;
        let text = if text.is_null() { "" } else { text.as_str()? };
        data[key] = json!(BASE64.encode(text.as_bytes()));
    }
    Some(secret)
}

/// The keys of a live Secret that `manager` once applied as `stringData`, and that nobody wants or owns any more.
///
/// kubectl's server-side apply leaves such keys.
pub(crate) fn dropped_keys(live: &Value, wanted: &Value, manager: &str) -> Vec<String> {
    let entries = || {
        live["metadata"]["managedFields"]
            .as_array()
            .into_iter()
            .flatten()
    };
    let claims = |entry: &Value, field: &str, key: &str| {
        entry["fieldsV1"][field].get(format!("f:{key}")).is_some()
    };
    let is_dropped = |key: &&String| {
        let mut owners = entries()
            .filter(|entry| claims(entry, "f:stringData", key))
            .peekable();
        wanted["data"].get(key).is_none()
            && owners.peek().is_some()
            && owners.all(|entry| entry["manager"] == manager)
            && !entries().any(|entry| claims(entry, "f:data", key))
    };
    live["data"]
        .as_object()
        .into_iter()
        .flat_map(|data| data.keys())
        .filter(is_dropped)
        .cloned()
        .collect()
}
