//! Decides whether a CRD can serve a version with no conversion.

use super::{field_path::FieldPath, kind_version::KindVersion};
use crate::object::{Key, fields, resource_version, without};
use serde_json::Value;

/// What gives a value its shape. Descriptions and list types may differ between versions.
const SHAPE_KEYWORDS: [&str; 4] = [
    "type",
    "format",
    "x-kubernetes-int-or-string",
    "x-kubernetes-preserve-unknown-fields",
];

/// How a version differs from the stored one.
#[derive(Debug, thiserror::Error)]
pub(super) enum Disagreement {
    #[error("has another kind or scope")]
    Identity,
    #[error("lacks {0}")]
    Lacks(FieldPath),
    #[error("adds {0}")]
    Adds(FieldPath),
    #[error("has another type at {0}")]
    OtherType(FieldPath),
    #[error("shows other values for {0}")]
    OtherValues(Key),
}

/// Fails with the first difference between the two schemas.
pub(super) fn compare(stored: &KindVersion, other: &KindVersion) -> Result<(), Disagreement> {
    if stored.resource.kind != other.resource.kind || stored.is_namespaced != other.is_namespaced {
        return Err(Disagreement::Identity);
    }
    let root = FieldPath::default();
    compare_shapes(&stored.schema.root, &other.schema.root, &root)
}

fn compare_shapes(stored: &Value, other: &Value, path: &FieldPath) -> Result<(), Disagreement> {
    match (stored.is_null(), other.is_null()) {
        (true, true) => return Ok(()),
        (true, false) => return Err(Disagreement::Adds(path.clone())),
        (false, true) => return Err(Disagreement::Lacks(path.clone())),
        (false, false) => {}
    }
    let differs = |keyword: &&str| stored[keyword] != other[keyword];
    if SHAPE_KEYWORDS.iter().any(differs) {
        return Err(Disagreement::OtherType(path.clone()));
    }

    let stored_fields = &stored["properties"];
    let other_fields = &other["properties"];
    let added = fields(other_fields).filter(|(name, _)| stored_fields[name].is_null());
    for (name, _) in fields(stored_fields).chain(added) {
        compare_shapes(&stored_fields[name], &other_fields[name], &path.field(name))?;
    }
    compare_shapes(&stored["items"], &other["items"], &path.each_item())?;
    let values = "additionalProperties";
    compare_shapes(&stored[values], &other[values], &path.each_value())
}

/// Fails if the server converts one of the objects. Equal schemas do not rule that out: a unit or
/// the name of a value may have changed.
pub(super) fn compare_objects(stored: &[Value], other: &[Value]) -> Result<(), Disagreement> {
    let content = |object| without(object, &["apiVersion", "metadata"]);
    for object in stored {
        let key = Key::of(object);
        let same_revision = other.iter().find(|candidate| {
            resource_version(candidate) == resource_version(object) && Key::of(candidate) == key
        });
        if same_revision.is_some_and(|converted| content(converted) != content(object)) {
            return Err(Disagreement::OtherValues(key));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn schemas_agree_if_they_have_the_same_fields_and_types() {
        let list_of = |properties| json!({"type": "array", "items": {"properties": properties}});
        let string = json!({"type": "string"});
        let stored = list_of(json!({"a": string}));
        for (properties, expected) in [
            (json!({"a": {"type": "string", "description": "A."}}), None),
            (json!({}), Some("lacks [].a")),
            (json!({"a": string, "b": string}), Some("adds [].b")),
            (json!({"a": {}}), Some("has another type at [].a")),
        ] {
            let outcome = compare_shapes(&stored, &list_of(properties), &FieldPath::default());
            let reason = outcome.err().map(|reason| reason.to_string());
            assert_eq!(reason.as_deref(), expected);
        }
    }

    #[test]
    fn an_object_that_changed_between_two_reads_is_no_sign_of_conversion() {
        let object = |revision: &str, size: u32| {
            let metadata = json!({"name": "a", "resourceVersion": revision});
            [json!({"kind": "K", "metadata": metadata, "size": size})]
        };
        assert!(compare_objects(&object("1", 1), &object("1", 1)).is_ok());
        assert!(compare_objects(&object("1", 1), &object("2", 1024)).is_ok());
        let reason = compare_objects(&object("1", 1), &object("1", 1024)).unwrap_err();
        assert_eq!(reason.to_string(), "shows other values for K a");
    }
}
