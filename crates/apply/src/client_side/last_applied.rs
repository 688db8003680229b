//! The annotation in which a client-side apply keeps the manifest that it applied.

use crate::{
    error::ApplyError,
    json::{remove_field, text},
    options::Options,
    stored_form,
};
use serde_json::{Map, Value, json};

/// The manifest in the live object's annotation, in its stored form. Null if there is none.
pub(super) fn read(live: &Value, options: &Options) -> Result<Value, ApplyError> {
    let key = &options.last_applied_annotation;
    let json = text(&live["metadata"]["annotations"][key]);
    if json.is_empty() {
        return Ok(Value::Null);
    }
    match serde_json::from_str(json) {
        Ok(manifest) => Ok(stored_form::of(&manifest)),
        Err(_) => Err(ApplyError::Invalid(format!(
            "the live object's annotation {key} is not JSON; remove it"
        ))),
    }
}

/// The object to send for a manifest, with a copy of the manifest in the annotation.
///
/// The copy is byte for byte what kubectl writes, so that neither tool sees a change after the
/// other's apply.
pub(super) fn annotate(manifest: &Value, options: &Options) -> Result<Value, ApplyError> {
    let key = &options.last_applied_annotation;
    let mut object = manifest.clone();
    let mut annotations = match object["metadata"]["annotations"].take() {
        Value::Null => Map::new(),
        Value::Object(annotations) => annotations,
        _ => {
            let message = "metadata.annotations: must be a map";
            return Err(ApplyError::Invalid(message.to_owned()));
        }
    };
    annotations.remove(key);
    object["metadata"]["annotations"] = annotations.into();

    let mut copy = object.clone();
    // `kubectl describe` hides only kubectl's own annotation, so any other would show a Secret's
    // values. The merge needs only the keys.
    let is_secret = object["kind"] == "Secret" && object["apiVersion"] == "v1";
    if is_secret && key != Options::KUBECTL_LAST_APPLIED {
        blank_secret_values(&mut copy);
    }
    object["metadata"]["annotations"][key] = json!(encode_like_go(&copy));

    // An exported manifest has these fields, and a server may refuse to create an object with them.
    remove_field(&mut object["metadata"], "resourceVersion");
    remove_field(&mut object["metadata"], "uid");
    Ok(object)
}

fn blank_secret_values(secret: &mut Value) {
    for field in ["data", "stringData"] {
        if let Some(Value::Object(values)) = secret.get_mut(field) {
            for value in values.values_mut() {
                *value = json!("");
            }
        }
    }
}

/// Go's JSON encoder escapes a few more characters than it must, and ends with a newline.
fn encode_like_go(value: &Value) -> String {
    let mut encoded = String::new();
    for character in value.to_string().chars() {
        if matches!(character, '<' | '>' | '&' | '\u{2028}' | '\u{2029}') {
            encoded += &format!("\\u{:04x}", u32::from(character));
        } else {
            encoded.push(character);
        }
    }
    encoded.push('\n');
    encoded
}
