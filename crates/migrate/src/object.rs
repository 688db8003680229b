//! Reads objects that are plain JSON. A field that is missing, or of another type, reads as empty.

use crate::names::original_uid_key;
use serde_json::{Value, json};
use slipway_apply::{escaped, split_api_version};
use slipway_core::{Path, names::check_subdomain};
use std::fmt;

pub(crate) use slipway_apply::json::{fields, items, text};

/// Identifies an object within one API group. It displays as `Machine default/a`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Key {
    pub(crate) kind: String,
    pub(crate) namespace: String,
    name: String,
}

impl Key {
    pub(crate) fn of(object: &Value) -> Self {
        Self::new(text(&object["kind"]), namespace(object), name(object))
    }

    pub(crate) fn new(kind: &str, namespace: &str, name: &str) -> Self {
        Self {
            kind: kind.to_owned(),
            namespace: namespace.to_owned(),
            name: name.to_owned(),
        }
    }

    /// Undoes `Display`. No kind has a space, and no name a slash.
    pub(crate) fn parse(text: &str) -> Self {
        let (kind, path) = text.split_once(' ').unwrap_or((text, ""));
        let (namespace, name) = path.split_once('/').unwrap_or(("", path));
        Self::new(kind, namespace, name)
    }

    /// An object that has nothing but this kind, namespace and name.
    pub(crate) fn to_object(&self) -> Value {
        json!({"kind": self.kind, "metadata": {"namespace": self.namespace, "name": self.name}})
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.namespace.is_empty() {
            write!(f, "{} {}", self.kind, self.name)
        } else {
            write!(f, "{} {}/{}", self.kind, self.namespace, self.name)
        }
    }
}

/// The API group of an object, or of an owner reference.
pub(crate) fn group_of(object: &Value) -> &str {
    let (group, _) = split_api_version(text(&object["apiVersion"]));
    group
}

pub(crate) fn name(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}

/// Whether a CRD lets an object of this name be created. An aggregated server may accept any name
/// that fits in a URL.
pub(crate) fn has_crd_name(object: &Value) -> bool {
    is_crd_name(name(object))
}

pub(crate) fn is_crd_name(name: &str) -> bool {
    check_subdomain(Path::default(), name).is_none()
}

pub(crate) fn namespace(object: &Value) -> &str {
    text(&object["metadata"]["namespace"])
}

pub(crate) fn uid(object: &Value) -> &str {
    text(&object["metadata"]["uid"])
}

pub(crate) fn resource_version(object: &Value) -> &str {
    text(&object["metadata"]["resourceVersion"])
}

pub(crate) fn generation(object: &Value) -> i64 {
    object["metadata"]["generation"].as_i64().unwrap_or(0)
}

pub(crate) fn finalizers(object: &Value) -> &[Value] {
    items(&object["metadata"]["finalizers"])
}

pub(crate) fn owner_references(object: &Value) -> &[Value] {
    items(&object["metadata"]["ownerReferences"])
}

pub(crate) fn managed_fields(object: &Value) -> &[Value] {
    items(&object["metadata"]["managedFields"])
}

pub(crate) fn is_terminating(object: &Value) -> bool {
    object["metadata"]["deletionTimestamp"].is_string()
}

/// The UID of the object that this one is a copy of. `None` if it is not a copy.
pub(crate) fn original_uid<'a>(copy: &'a Value, group: &str) -> Option<&'a str> {
    copy["metadata"]["annotations"][original_uid_key(group)].as_str()
}

/// A copy of the object without the named top-level fields.
pub(crate) fn without(object: &Value, names: &[&str]) -> Value {
    let kept = fields(object)
        .filter(|(name, _)| !names.contains(&name.as_str()))
        .map(|(name, value)| (name.clone(), value.clone()))
        .collect();
    Value::Object(kept)
}

/// A copy of the object without the named fields of its metadata.
pub(crate) fn without_metadata(object: &Value, names: &[&str]) -> Value {
    let mut copy = without(object, &["metadata"]);
    copy["metadata"] = without(&object["metadata"], names);
    copy
}

/// The URL of an API group's discovery document.
pub(crate) fn group_url(group: &str) -> String {
    format!("/apis/{}", escaped(group))
}

pub(crate) fn namespace_url(namespace: &str) -> String {
    format!("/api/v1/namespaces/{}", escaped(namespace))
}
