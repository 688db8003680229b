//! The labels and annotations that installed objects carry.

use crate::Operator;
use serde_json::{Value, json};

/// The annotation on the manager's ServiceAccount that records the chosen install settings as JSON.
///
/// An upgrade reads it back, whether `install` or the Helm chart wrote it.
pub const SETTINGS_ANNOTATION: &str = "operator.slipway/settings";

/// The annotation on the webhook configurations that names the installation's namespace. A manager
/// outside the cluster has no Service to learn it from, and needs it for its Secret and its Lease.
pub(crate) const NAMESPACE_ANNOTATION: &str = "operator.slipway/namespace";

/// The annotation on the CRDs that records the version of the program that installed them.
pub(crate) const RELEASE_ANNOTATION: &str = "operator.slipway/release";

/// The label on every installed object. Its value is the operator's name.
pub(crate) const NAME_LABEL: &str = "app.kubernetes.io/name";

/// The labels that select the manager's Pods.
pub(super) fn pod_labels(operator: &Operator) -> Value {
    json!({NAME_LABEL: operator.name, "app.kubernetes.io/component": "controller-manager"})
}

/// Adds the labels and annotations that every installed object gets.
pub(super) fn add_common_metadata(object: &mut Value, operator: &Operator, settings: &Value) {
    object["metadata"]["labels"][NAME_LABEL] = json!(operator.name);
    add_missing(object, "labels", &settings["commonLabels"]);
    add_missing(object, "annotations", &settings["commonAnnotations"]);
}

/// Adds `entries` to the object's labels or annotations, whichever `field` names.
///
/// It never overwrites an entry, because selectors and the manager depend on the generated ones.
pub(super) fn add_missing(object: &mut Value, field: &str, entries: &Value) {
    let Some(entries) = entries.as_object() else {
        return;
    };
    for (key, value) in entries {
        if object["metadata"][field].get(key).is_none() {
            object["metadata"][field][key] = value.clone();
        }
    }
}

/// A namespaced object that has only a name and a spec.
pub(super) fn namespaced_object(
    api_version: &str,
    kind: &str,
    name: &str,
    namespace: &str,
    spec: Value,
) -> Value {
    json!({
        "apiVersion": api_version,
        "kind": kind,
        "metadata": {"name": name, "namespace": namespace},
        "spec": spec,
    })
}
