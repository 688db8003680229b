//! Brings what a client sent to the stored version, in a state that the typed rules can read.

use super::{
    draft::Draft,
    read::{OWNERS, is_too_deep, too_deep},
};
use crate::{Fault, Kind, Path, conversion::Document, kind::Version, schema::Misfits};
use serde_json::{Value, json};

pub(super) struct Decoded<'a> {
    /// At the stored version, without whatever did not fit.
    pub(super) object: Document<'a>,
    /// With paths in the client's version.
    pub(super) misfits: Misfits,
}

impl Kind {
    /// The version of an object that admission can handle at all.
    pub(super) fn admissible_version(&self, object: &Value) -> Result<&Version, Fault> {
        let path = Path::new("apiVersion");
        let name = object["apiVersion"]
            .as_str()
            .ok_or_else(|| Fault::required(path.clone(), "must be a string"))?;
        let version = self
            .version(name)
            .map_err(|error| Fault::invalid(path, name, error))?;
        let mut fields = object.as_object().into_iter().flatten();
        fields
            .find(|(_, value)| is_too_deep(value))
            .map_or(Ok(version), |(name, _)| Err(too_deep(name)))
    }

    pub(super) fn decode<'a>(&self, version: &Version, mut draft: Draft<'a>) -> Decoded<'a> {
        let mut misfits = version
            .schema
            .sift(draft.edit(|name, field| !version.schema.fits_field(name, field)));
        let mut object = draft.into_document();
        // No rule reads them, and they are often the larger half of an object.
        object.take(OWNERS);
        if version.converter.is_some()
            && let Err(error) = self.convert_document(&mut object, &self.stored.name)
        {
            misfits
                .wrong_types
                .push(Fault::invalid_unshown(Path::new("spec"), error));
            object = Value::Null.into();
        }
        if self.stored.has_spec() && object.get("spec").is_none() {
            object.put("spec", json!({}).into());
        }
        Decoded { object, misfits }
    }
}
