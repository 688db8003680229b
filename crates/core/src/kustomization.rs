//! The index of a kustomize folder.

use serde_json::{Value, json};

/// A `kustomization.yaml` that gathers these files and folders.
pub fn kustomization(resources: &[impl AsRef<str>]) -> Value {
    let resources = Vec::from_iter(resources.iter().map(AsRef::as_ref));
    json!({"apiVersion": "kustomize.config.k8s.io/v1beta1", "kind": "Kustomization", "resources": resources})
}
