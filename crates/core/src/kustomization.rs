//! The index of a kustomize folder.

use serde_json::{Value, json};

/// The content of a `kustomization.yaml` that gathers these files and folders, in this order.
///
/// The paths are relative to the folder that the file is written to.
pub fn kustomization(resources: &[impl AsRef<str>]) -> Value {
    let resources: Vec<&str> = resources.iter().map(AsRef::as_ref).collect();
    json!({
        "apiVersion": "kustomize.config.k8s.io/v1beta1",
        "kind": "Kustomization",
        "resources": resources,
    })
}
