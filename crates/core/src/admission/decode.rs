//! Brings what a client sent to the stored version, in a state that the typed rules can read.

use super::MAX_DEPTH;
use crate::{
    Fault, Kind, Path,
    conversion::Outline,
    kind::Version,
    schema::{Misfits, Schema},
};
use serde_json::{Map, Value, json, value::RawValue};

const OWNERS: &str = "metadata.managedFields";

pub(super) struct Decoded {
    /// At the stored version, without whatever did not fit.
    pub(super) object: Value,
    /// With paths in the client's version.
    pub(super) misfits: Misfits,
}

impl Kind {
    /// The version of an object that admission can handle at all.
    pub(super) fn admissible_version(&self, object: &Value) -> Result<&Version, Fault> {
        let path = Path::new("apiVersion");
        let name = object["apiVersion"].as_str().ok_or_else(|| Fault::required(path.clone(), "must be a string"))?;
        let version = self.version(name).map_err(|error| Fault::invalid(path, name, error))?;
        let mut fields = object.as_object().into_iter().flatten();
        fields.find(|(_, value)| is_too_deep(value)).map_or(Ok(version), |(name, _)| Err(too_deep(name)))
    }

    pub(super) fn decode(&self, version: &Version, object: &Value) -> Decoded {
        let mut object = without_owners(object);
        let mut misfits = version.schema.sift(&mut object);
        if version.converter.is_some() {
            match self.convert_owned(object.take(), &self.stored.name) {
                Ok(converted) => object = converted,
                Err(error) => misfits.wrong_types.push(Fault::invalid_unshown(Path::new("spec"), error)),
            }
        }
        ensure_spec(&self.stored.schema, &mut object);
        Decoded { object, misfits }
    }
}

/// No rule reads `managedFields`, which is often the larger half of an object.
pub(super) fn without_owners(object: &Value) -> Value {
    fn copy(object: &Value, field: impl Fn(&str, &Value) -> Option<Value>) -> Value {
        let Value::Object(fields) = object else { return object.clone() };
        fields.iter().filter_map(|(name, value)| Some((name.clone(), field(name, value)?))).collect()
    }
    let metadata = |metadata: &Value| copy(metadata, |name, value| (name != "managedFields").then(|| value.clone()));
    copy(object, |name, value| Some(if name == "metadata" { metadata(value) } else { value.clone() }))
}

/// Typed clients cannot decode an object that has no `spec`, and one such object fails their whole list.
pub(super) fn ensure_spec(schema: &Schema, object: &mut Value) {
    if let (Some(_), Some(fields)) = (schema.at("spec"), object.as_object_mut()) {
        fields.entry("spec").or_insert_with(|| json!({}));
    }
}

/// Parses an object from an admission review.
///
/// It leaves out `managedFields` and a status if they nest too deeply. No webhook saw those being written, and they must
/// not stand in the way of later updates.
pub fn read_object(json: &RawValue) -> Result<Value, Fault> {
    // Reading field by field scans the text again, and is needed only to leave one out or to name one at fault.
    match serde_json::from_str(json.get()) {
        Ok(object @ Value::Object(_)) if !nests_deeper(&object, MAX_DEPTH) => Ok(object),
        _ => read(json, true),
    }
}

/// As [`read_object`], and always without `managedFields`. Only the object that is to be mutated needs those.
#[doc(hidden)]
pub fn read_content(json: &RawValue) -> Result<Value, Fault> {
    read(json, false)
}

fn read(json: &RawValue, keeps_owners: bool) -> Result<Value, Fault> {
    let mut document = Outline::of([OWNERS]).open(json);
    let owners = document.take(OWNERS).filter(|_| keeps_owners).and_then(|it| it.into_value().ok());
    let status = document.take("status").and_then(|status| status.into_value().ok());
    let Some(fields) = document.fields().map(std::mem::take) else {
        return serde_json::from_str::<Map<_, _>>(json.get()).map(Value::from).map_err(|error| unreadable("", &error));
    };
    let mut object = Map::new();
    for (name, field) in fields {
        let value = field.into_value().map_err(|error| unreadable(&name, &error))?;
        object.insert(name, value);
    }
    object.extend(status.filter(|status| !is_too_deep(status)).map(|status| ("status".to_owned(), status)));
    if let Some(Value::Object(metadata)) = object.get_mut("metadata") {
        let owners = owners.filter(|owners| !nests_deeper(owners, MAX_DEPTH - 2));
        metadata.extend(owners.map(|owners| ("managedFields".to_owned(), owners)));
    }
    Ok(object.into())
}

/// Well-formed JSON can still fail to parse: for its depth, a number out of range, or half a surrogate pair.
fn unreadable(field: &str, error: &serde_json::Error) -> Fault {
    if error.to_string().starts_with("recursion limit") {
        return too_deep(field);
    }
    Fault::invalid_unshown(Path::new(field.escape_debug().to_string()), format!("cannot be read: {error}"))
}

fn too_deep(field: &str) -> Fault {
    let detail = format!("an object may nest at most {MAX_DEPTH} levels deep");
    Fault::forbidden(Path::new(field.escape_debug().to_string()), detail)
}

fn is_too_deep(field: &Value) -> bool {
    nests_deeper(field, MAX_DEPTH - 1)
}

pub(crate) fn nests_deeper(value: &Value, levels: usize) -> bool {
    match value {
        Value::Array(items) => levels == 0 || items.iter().any(|item| nests_deeper(item, levels - 1)),
        Value::Object(fields) => levels == 0 || fields.values().any(|field| nests_deeper(field, levels - 1)),
        _ => false,
    }
}
