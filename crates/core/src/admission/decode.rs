//! Brings what a client sent to the stored version, in a state that the typed rules can read.

use super::read::{is_too_deep, too_deep};
use crate::{
    Fault, Kind, Path,
    kind::Version,
    schema::{Misfits, Schema},
};
use serde_json::{Value, json};
use std::borrow::Cow;

pub(super) struct Decoded<'a> {
    /// At the stored version, without whatever did not fit.
    pub(super) object: Cow<'a, Value>,
    /// With paths in the client's version.
    pub(super) misfits: Misfits,
    /// Whether `object` is just what conversion gives.
    pub(super) is_exact: bool,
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

    pub(super) fn decode<'a>(&self, version: &Version, object: &'a Value) -> Decoded<'a> {
        let is_clean = object["metadata"].get("managedFields").is_none() && version.schema.fits(object);
        let view = || {
            if version.converter.is_some() {
                self.convert(object, &self.stored.name).map(Cow::Owned)
            } else {
                Ok(Cow::Borrowed(object))
            }
        };
        if is_clean
            && let Ok(view) = view()
            && view["spec"].is_object()
        {
            return Decoded { object: view, misfits: Misfits::default(), is_exact: true };
        }
        let mut object = without_owners(object);
        let mut misfits = version.schema.sift(&mut object);
        if version.converter.is_some() {
            match self.convert_owned(object.take(), &self.stored.name) {
                Ok(converted) => object = converted,
                Err(error) => misfits.wrong_types.push(Fault::invalid_unshown(Path::new("spec"), error)),
            }
        }
        ensure_spec(&self.stored.schema, &mut object);
        Decoded { object: Cow::Owned(object), misfits, is_exact: false }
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
