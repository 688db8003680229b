//! Parses the objects of an admission review.

use super::depth::{is_too_deep, too_deep};
use crate::{Fault, Path};
use serde_json::{Map, Value, value::RawValue};
use std::collections::BTreeMap;

type RawFields<'a> = BTreeMap<String, &'a RawValue>;

/// Whether [`read_object`] parses `metadata.managedFields`.
///
/// They are often most of an object, and only mutation looks at them. It needs those of the stored
/// object only if the kind [finishes applies](crate::Kind::finishes_applies).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ManagedFields {
    /// Parse them.
    Keep,
    /// Leave them out.
    Skip,
}

/// Parses an object from an admission review, or names the top-level field that cannot be parsed.
///
/// A status or `managedFields` that cannot be parsed, or that nests too deeply, is left out. No
/// webhook saw those being written, so they must not stand in the way of later updates.
pub fn read_object(json: &RawValue, managed_fields: ManagedFields) -> Result<Value, Fault> {
    let fields: RawFields = serde_json::from_str(json.get()).map_err(|error| fault("", &error))?;

    let mut object = Map::new();
    for (name, json) in fields {
        let value = match name.as_str() {
            "status" => match read_optional(json, 1) {
                Some(status) => Ok(status),
                None => continue,
            },
            "metadata" => read_metadata(json, managed_fields),
            _ => serde_json::from_str(json.get()),
        };
        let value = value.map_err(|error| fault(&name, &error))?;
        object.insert(name, value);
    }
    Ok(object.into())
}

fn read_metadata(json: &RawValue, managed_fields: ManagedFields) -> serde_json::Result<Value> {
    let Ok(fields) = serde_json::from_str::<RawFields>(json.get()) else {
        // Metadata that is not an object is kept, so that validation can report its type.
        return serde_json::from_str(json.get());
    };

    let mut metadata = Map::new();
    for (name, json) in fields {
        if name != "managedFields" {
            metadata.insert(name, serde_json::from_str(json.get())?);
        } else if managed_fields == ManagedFields::Keep
            && let Some(entries) = read_optional(json, 2)
        {
            metadata.insert(name, entries);
        }
    }
    Ok(metadata.into())
}

/// Parses a field that admission can do without.
fn read_optional(json: &RawValue, levels_above: usize) -> Option<Value> {
    let value = serde_json::from_str(json.get()).ok()?;
    (!is_too_deep(&value, levels_above)).then_some(value)
}

/// Says why a field did not parse. Well-formed JSON can still fail for its depth, for a number out
/// of range, or for half a surrogate pair.
fn fault(field: &str, error: &serde_json::Error) -> Fault {
    if error.to_string().starts_with("recursion limit") {
        return too_deep(field);
    }
    let path = Path::new(field.escape_debug().to_string());
    Fault::invalid_unshown(path, format!("cannot be read: {error}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn a_status_and_managed_fields_are_left_out_only_if_they_nest_too_deeply() {
        let nested = |levels| "[".repeat(levels) + &"]".repeat(levels);
        for (object_levels, is_kept) in [(100, true), (101, false), (5000, false)] {
            let status = nested(object_levels - 1);
            let managed_fields = nested(object_levels - 2);
            let metadata = format!(r#"{{"name":"a","managedFields":{managed_fields}}}"#);
            let text = format!(r#"{{"metadata":{metadata},"status":{status}}}"#);

            let expected = if is_kept {
                serde_json::from_str(&text).unwrap()
            } else {
                json!({"metadata": {"name": "a"}})
            };
            let json = RawValue::from_string(text).unwrap();
            assert_eq!(
                read_object(&json, ManagedFields::Keep),
                Ok(expected),
                "{object_levels} levels"
            );
        }
    }
}
