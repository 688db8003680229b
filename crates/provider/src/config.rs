//! Decodes a provider's typed configuration.

use crate::outcome::Error;
use serde::de::DeserializeOwned;
use serde_json::Value;
use slipway_core::{Fault, Opaque, Path};

/// Every fault that admission should report: first unknown fields, and then either a wrong type or
/// what `validate` finds.
pub(crate) fn check<C: DeserializeOwned>(
    config: &Opaque,
    path: &Path,
    validate: impl FnOnce(&C) -> Vec<Fault>,
) -> Vec<Fault> {
    let mut faults = Vec::new();
    let mut report_unknown = |field: serde_ignored::Path<'_>| {
        // serde_ignored writes a step into an `Option` as `?`.
        let field = field.to_string().replace(".?", "");
        if field != "apiVersion" && field != "kind" {
            let path = path.field(&field.escape_debug().to_string());
            faults.push(Fault::forbidden(path, "the provider has no such field"));
        }
    };

    let value = config.without_nulls().to_value();
    let deserializer = serde_ignored::Deserializer::new(value, &mut report_unknown);
    match serde_path_to_error::deserialize(deserializer) {
        Ok(config) => faults.extend(validate(&config)),
        Err(error) => {
            // Decoding stops at the first error, which may hide others. So the fault is about the
            // whole configuration, and any edit to that counts as a new fault.
            let fault = Fault::invalid_unshown(path_of(path, &error), error.inner());
            faults.push(fault.about(config));
        }
    }
    faults
}

/// Decodes and validates a configuration for a call to its provider. It may be invalid, because
/// admission only warns about some faults. Unknown fields are ignored.
pub(crate) fn decode<C: DeserializeOwned>(
    config: &Opaque,
    validate: impl FnOnce(&C, &Path) -> Vec<Fault>,
) -> Result<C, Error> {
    let root = Path::new("config");
    let decoded = serde_path_to_error::deserialize::<Value, C>(config.without_nulls().to_value())
        .map_err(|error| invalid(&path_of(&root, &error)))?;
    match validate(&decoded, &root).first() {
        Some(fault) => Err(invalid(fault.path())),
        None => Ok(decoded),
    }
}

/// The error names only the field. Its value may be secret, and this text is logged.
pub(crate) fn invalid(path: &Path) -> Error {
    Error::invalid(format!("{path} is missing a field or is invalid"))
}

/// The path of the field that did not decode.
fn path_of(root: &Path, error: &serde_path_to_error::Error<serde_json::Error>) -> Path {
    if error.path().iter().next().is_none() {
        root.clone()
    } else {
        root.field(&error.path().to_string())
    }
}
