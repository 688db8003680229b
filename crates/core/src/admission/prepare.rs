//! Brings what a client sent to the stored version, in a state that the typed rules can decode.

use super::{
    depth::{is_too_deep, too_deep},
    unconverted::Unconverted,
};
use crate::{Fault, Kind, Path, versions::Version};
use serde_json::{Value, json};

/// An object that is ready for the kind's rules.
pub(super) struct Prepared {
    /// The object at the stored version, without whatever did not fit its schema.
    pub(super) object: Value,
    /// The values that were pruned for their type, with paths in the client's version.
    pub(super) wrong_types: Vec<Fault>,
    /// The values that the stored version has only in annotations, so that the rules miss them.
    pub(super) unconverted: Vec<Unconverted>,
}

impl Kind {
    /// The object's version, or the fault that keeps admission from looking at it any further.
    pub(super) fn admissible_version(&self, object: &Value) -> Result<&Version, Fault> {
        let path = Path::new("apiVersion");
        let Some(name) = object["apiVersion"].as_str() else {
            return Err(Fault::required(path, "must be a string"));
        };
        let version = self
            .version(name)
            .map_err(|error| Fault::invalid(path, name, error))?;

        if let Some(fields) = object.as_object()
            && let Some((name, _)) = fields.iter().find(|(_, field)| is_too_deep(field, 1))
        {
            return Err(too_deep(name));
        }
        Ok(version)
    }

    /// Prunes an object of this version, and converts it to the stored one.
    pub(super) fn prepare(&self, version: &Version, object: &Value) -> Prepared {
        let mut object = object.clone();
        // No rule needs them, and an entry that does not decode must not fail the whole object.
        if let Some(Value::Object(metadata)) = object.get_mut("metadata") {
            metadata.remove("managedFields");
        }
        let mut wrong_types = version.schema.prune(&mut object).wrong_types;

        let mut unconverted = Vec::new();
        if !version.is_stored() {
            match self.convert_with_report(&object, &self.versions.stored().name) {
                Ok((converted, report)) => {
                    unconverted = self.unconverted(version, &object, report);
                    object = converted;
                }
                Err(error) => {
                    wrong_types.push(Fault::invalid_unshown(Path::new("spec"), error));
                    object = Value::Null;
                }
            }
        }
        if self.versions.stored().has_spec()
            && let Some(fields) = object.as_object_mut()
        {
            fields.entry("spec").or_insert(json!({}));
        }

        Prepared {
            object,
            wrong_types,
            unconverted,
        }
    }
}
