//! Decodes as much of a stored object as can be used.

use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use std::collections::BTreeMap;

/// Stored objects may lack a spec, and no webhook checks what is written to status.
pub(super) fn decode<K: DeserializeOwned>(json: &str) -> Option<K> {
    serde_json::from_str(json)
        .ok()
        .or_else(|| mended(json).into_iter().flatten().find_map(|it| serde_json::from_str(&it).ok()))
}

/// The object with a spec, and then also without its status.
fn mended(json: &str) -> serde_json::Result<[String; 2]> {
    let mut fields: BTreeMap<String, Box<RawValue>> = serde_json::from_str(json)?;
    fields.entry("spec".to_owned()).or_insert(RawValue::from_string("{}".to_owned())?);
    let with_spec = serde_json::to_string(&fields)?;
    fields.remove("status");
    Ok([with_spec, serde_json::to_string(&fields)?])
}
