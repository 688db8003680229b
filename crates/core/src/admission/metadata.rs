//! The API server's own checks on an object's metadata, for when it will not get to make them.

use crate::{
    Fault, Path,
    conversion::{Document, MAX_ANNOTATION_BYTES},
    names,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

/// `object` must hold only values of the right types.
pub(super) fn check_metadata(object: &mut Document<'_>) -> Vec<Fault> {
    let metadata: ObjectMeta = object
        .get("metadata")
        .and_then(|metadata| metadata.decode().ok())
        .unwrap_or_default();
    let path = |name: &str| Path::new("metadata").field(name);
    let set = |text: &Option<String>| text.clone().filter(|text| !text.is_empty());
    let mut faults = Vec::from_iter(match (set(&metadata.name), set(&metadata.generate_name)) {
        (Some(name), _) => names::check_subdomain(path("name"), &name),
        (None, Some(prefix)) => names::check_name_prefix(path("generateName"), &prefix),
        (None, None) => Some(Fault::required(path("name"), "set name or generateName")),
    });
    faults.extend(
        set(&metadata.namespace).and_then(|name| check_namespace(path("namespace"), &name)),
    );
    faults.extend(
        metadata
            .labels
            .iter()
            .flat_map(|labels| names::check_labels(&path("labels"), labels)),
    );
    faults.extend(
        metadata
            .finalizers
            .iter()
            .flatten()
            .filter_map(|name| names::check_key(path("finalizers"), name)),
    );
    if let Some(annotations) = &metadata.annotations {
        faults.extend(names::check_annotations(&path("annotations"), annotations));
        if annotations
            .iter()
            .map(|(key, value)| key.len() + value.len())
            .sum::<usize>()
            > MAX_ANNOTATION_BYTES
        {
            let detail = format!("they may total at most {MAX_ANNOTATION_BYTES} bytes");
            faults.push(Fault::too_long(path("annotations"), detail));
        }
    }
    faults
}

fn check_namespace(path: Path, name: &str) -> Option<Fault> {
    if name.len() > 63 || name.contains('.') {
        return Some(Fault::invalid(
            path,
            name,
            "must be at most 63 characters, without dots",
        ));
    }
    names::check_subdomain(path, name)
}
