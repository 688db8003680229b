//! The optional parts of an installation.
//!
//! Each is switched on by a setting, or in a kustomize tree by including its component.

mod cert_manager;
mod dashboard;
mod network_policy;
mod patch;
mod prometheus;

pub(crate) use cert_manager::CERT_MANAGER_FLAG;

use crate::Operator;
use patch::Patch;
use serde_json::Value;

pub(super) struct Component {
    /// Its folder in a kustomize tree.
    pub(super) folder: &'static str,
    /// The setting whose field `enabled` switches it on.
    pub(super) setting: &'static str,
    /// Makes its objects, given the manager's namespace and the value of its setting.
    pub(super) objects: fn(&Operator, &str, &Value) -> Vec<Value>,
    /// Makes its changes to the other objects, given the manager's namespace.
    pub(super) patches: fn(&Operator, &str) -> Vec<Patch>,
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
        patches: no_patches,
    },
    Component {
        folder: "network-policy",
        setting: "networkPolicy",
        objects: network_policy::objects,
        patches: no_patches,
    },
];

impl Component {
    pub(super) fn is_enabled(&self, settings: &Value) -> bool {
        settings[self.setting]["enabled"] == true
    }
}

fn no_patches(_operator: &Operator, _namespace: &str) -> Vec<Patch> {
    Vec::new()
}
