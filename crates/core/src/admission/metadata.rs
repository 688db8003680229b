//! The API server's own checks on an object's metadata.
//!
//! Admission repeats them where the API server will not get to make them: offline, and when the
//! mutating webhook refuses a request.

use crate::{Fault, Path, conversion::MAX_ANNOTATION_BYTES, names};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::Deserialize;
use serde_json::Value;
use std::collections::BTreeMap;

/// Every fault in the metadata. `object` must hold only values of the right types.
pub(super) fn check_metadata(object: &Value) -> Vec<Fault> {
    let metadata = ObjectMeta::deserialize(&object["metadata"]).unwrap_or_default();

    let mut faults = Vec::new();
    faults.extend(check_name(&metadata));
    if let Some(namespace) = non_empty(&metadata.namespace) {
        faults.extend(check_namespace(namespace));
    }
    if let Some(labels) = &metadata.labels {
        faults.extend(names::check_labels(&path("labels"), labels));
    }
    for finalizer in metadata.finalizers.as_deref().unwrap_or_default() {
        faults.extend(names::check_key(path("finalizers"), finalizer));
    }
    if let Some(annotations) = &metadata.annotations {
        faults.extend(names::check_annotations(&path("annotations"), annotations));
        faults.extend(check_annotations_size(annotations));
    }
    faults
}

fn check_name(metadata: &ObjectMeta) -> Option<Fault> {
    if let Some(name) = non_empty(&metadata.name) {
        names::check_subdomain(path("name"), name)
    } else if let Some(prefix) = non_empty(&metadata.generate_name) {
        names::check_name_prefix(path("generateName"), prefix)
    } else {
        Some(Fault::required(path("name"), "set name or generateName"))
    }
}

fn check_namespace(name: &str) -> Option<Fault> {
    if name.len() > 63 || name.contains('.') {
        let detail = "must be at most 63 characters, without dots";
        return Some(Fault::invalid(path("namespace"), name, detail));
    }
    names::check_subdomain(path("namespace"), name)
}

fn check_annotations_size(annotations: &BTreeMap<String, String>) -> Option<Fault> {
    let bytes: usize = annotations
        .iter()
        .map(|(key, value)| key.len() + value.len())
        .sum();
    if bytes <= MAX_ANNOTATION_BYTES {
        return None;
    }
    let detail = format!("they may total at most {MAX_ANNOTATION_BYTES} bytes");
    Some(Fault::too_long(path("annotations"), detail))
}

fn path(field: &str) -> Path {
    Path::new("metadata").field(field)
}

fn non_empty(text: &Option<String>) -> Option<&str> {
    text.as_deref().filter(|text| !text.is_empty())
}
