//! Decodes a provider's typed configuration.

use crate::Error;
use serde::de::DeserializeOwned;
use serde_json::Value;
use slipway_core::{Fault, Opaque, Path};

/// Every fault that admission should report: unknown fields, then a wrong type or else what `validate` finds.
pub(crate) fn check<C: DeserializeOwned>(
    config: &Opaque,
    path: &Path,
    validate: impl FnOnce(&C) -> Vec<Fault>,
) -> Vec<Fault> {
    let mut faults = Vec::new();
    let mut unknown = |field: serde_ignored::Path<'_>| {
        let field = field.to_string().replace(".?", "");
        if !["apiVersion", "kind"].contains(&field.as_str()) {
            faults.push(Fault::forbidden(
                path.field(&field.escape_debug().to_string()),
                "the provider has no such field",
            ));
        }
    };
    let decoded = serde_path_to_error::deserialize(serde_ignored::Deserializer::new(
        config.without_nulls().to_value(),
        &mut unknown,
    ));
    match decoded {
        Ok(config) => faults.extend(validate(&config)),
        // Decoding stops at the first fault, which must not hide a new one behind it.
        Err(error) => {
            faults.push(Fault::invalid_unshown(place(path, &error), error.inner()).about(config))
        }
    }
    faults
}

/// Decodes a configuration that admission may only have warned about. Unknown fields do no harm here.
pub(crate) fn decode<C: DeserializeOwned>(
    config: &Opaque,
    validate: impl FnOnce(&C, &Path) -> Vec<Fault>,
) -> Result<C, Error> {
    // The errors name fields only. Values may be secret, and this text is logged.
    let invalid = |path: &Path| {
        Error::terminal(
            "InvalidConfiguration",
            format!("{path} is missing a field or is invalid"),
        )
    };
    let root = Path::new("config");
    let decoded = serde_path_to_error::deserialize::<Value, C>(config.without_nulls().to_value());
    let decoded = decoded.map_err(|error| invalid(&place(&root, &error)))?;
    validate(&decoded, &root)
        .first()
        .map_or(Ok(decoded), |fault| Err(invalid(fault.path())))
}

fn place(root: &Path, error: &serde_path_to_error::Error<serde_json::Error>) -> Path {
    if error.path().iter().next().is_none() {
        root.clone()
    } else {
        root.field(&error.path().to_string())
    }
}
