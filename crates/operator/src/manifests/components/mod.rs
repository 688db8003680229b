//! The optional parts of an installation. A setting switches each on, and so does its kustomize component.

mod cert_manager;
mod dashboard;
mod network_policy;
mod prometheus;

pub use dashboard::Panel;
pub use prometheus::Alert;

use crate::Operator;
use serde_json::{Value, json};

pub(super) struct Component {
    pub(super) folder: &'static str,
    pub(super) setting: &'static str,
    /// Its objects, given the namespace and the value of its setting.
    pub(super) objects: fn(&Operator, &str, &Value) -> Vec<Value>,
    /// What it changes in the other objects, given the namespace.
    pub(super) patches: fn(&Operator, &str) -> Vec<Patch>,
}

/// A JSON patch for every installed object of a kind.
pub(super) struct Patch {
    pub(super) kind: &'static str,
    pub(super) steps: Value,
}

pub(super) const ALL: [Component; 3] = [
    Component {
        folder: "cert-manager",
        setting: "certManager",
        objects: cert_manager::objects,
        patches: cert_manager::patches,
    },
    Component {
        folder: "prometheus",
        setting: "monitoring",
        objects: prometheus::objects,
        patches: |_, _| Vec::new(),
    },
    Component {
        folder: "network-policy",
        setting: "networkPolicy",
        objects: network_policy::objects,
        patches: |_, _| Vec::new(),
    },
];

impl Patch {
    pub(super) fn apply_to(&self, object: &mut Value) {
        let steps: json_patch::Patch =
            serde_json::from_value(self.steps.clone()).unwrap_or_default();
        if object["kind"] == self.kind {
            // Both are made here, and a test holds the result against kustomize's.
            json_patch::patch(object, &steps).ok();
        }
    }
}

impl Component {
    pub(super) fn is_enabled(&self, settings: &Value) -> bool {
        settings[self.setting]["enabled"] == true
    }
}

fn object(api_version: &str, kind: &str, name: &str, namespace: &str, spec: Value) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": namespace}, "spec": spec})
}
