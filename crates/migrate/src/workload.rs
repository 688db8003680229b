//! Reads Deployments and StatefulSets as plain JSON.

use crate::object::{items, namespace};
use serde_json::Value;
use slipway_apply::Resource;

pub(crate) fn kinds() -> [Resource; 2] {
    [
        Resource::new("apps", "v1", "Deployment", "deployments"),
        Resource::new("apps", "v1", "StatefulSet", "statefulsets"),
    ]
}

/// Whether the Service leads to the workload's Pods.
pub(crate) fn selects(service: &Value, workload: &Value) -> bool {
    let Some(selector) = service["spec"]["selector"].as_object() else {
        return false;
    };
    let labels = &workload["spec"]["template"]["metadata"]["labels"];
    namespace(service) == namespace(workload)
        && selector.iter().all(|(key, value)| labels[key] == *value)
}

pub(crate) fn containers(workload: &Value) -> &[Value] {
    items(&workload["spec"]["template"]["spec"]["containers"])
}
