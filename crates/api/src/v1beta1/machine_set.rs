//! The MachineSet kind.

use super::template::MachineTemplate;
use crate::unset::is_default;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use slipway_core::{Conditions, LabelSelector};

/// The desired state of a MachineSet.
#[skip_serializing_none]
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[kube(
    group = "cluster.k8s.io",
    version = "v1beta1",
    kind = "MachineSet",
    namespaced
)]
#[kube(
    shortname = "ms",
    category = "cluster-api",
    derive = "Default",
    derive = "PartialEq"
)]
#[kube(doc = "Keeps a number of like Machines in being.")]
#[kube(status = "MachineSetStatus")]
#[kube(scale(
    spec_replicas_path = ".spec.replicas",
    status_replicas_path = ".status.replicas",
    label_selector_path = ".status.selector"
))]
#[kube(printcolumn(name = "Desired", type_ = "integer", json_path = ".spec.replicas"))]
#[kube(printcolumn(name = "Current", type_ = "integer", json_path = ".status.replicas"))]
#[kube(printcolumn(name = "Ready", type_ = "integer", json_path = ".status.readyReplicas"))]
#[kube(printcolumn(
    name = "Available",
    type_ = "integer",
    json_path = ".status.availableReplicas"
))]
#[kube(printcolumn(
    name = "Version",
    type_ = "string",
    json_path = ".spec.template.spec.version"
))]
#[kube(printcolumn(
    name = "Age",
    type_ = "date",
    json_path = ".metadata.creationTimestamp"
))]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct MachineSetSpec {
    /// How many Machines there should be. Defaults to 1.
    pub replicas: Option<i32>,
    /// How long a Machine must be ready before it counts as available. Unset means 0.
    pub min_ready_seconds: Option<i32>,
    /// Which Machines go first after marked, failed and unready ones: Random, Newest or Oldest. Unset means Random.
    pub delete_policy: Option<String>,
    /// Picks the set's Machines. Required, and immutable.
    #[serde(skip_serializing_if = "is_default")]
    pub selector: LabelSelector,
    /// What new Machines are made from.
    #[serde(skip_serializing_if = "is_default")]
    pub template: MachineTemplate,
}

impl MachineSetSpec {
    /// The replica count, or 1 if unset. It is never negative.
    pub fn replicas(&self) -> i32 {
        self.replicas.unwrap_or(1).max(0)
    }
}

/// The observed state of a MachineSet. Its counts leave out Machines that are being deleted.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct MachineSetStatus {
    /// How many Machines the set has.
    pub replicas: Option<i32>,
    /// How many have every label of the template.
    pub fully_labeled_replicas: Option<i32>,
    /// How many have a ready Node.
    pub ready_replicas: Option<i32>,
    /// How many have been ready for minReadySeconds.
    pub available_replicas: Option<i32>,
    /// How many more are being deleted.
    pub deleting_replicas: Option<i32>,
    /// The generation that this status describes.
    pub observed_generation: Option<i64>,
    /// One word for a fault in the spec that stops the set.
    pub failure_reason: Option<String>,
    /// That fault, for people.
    pub failure_message: Option<String>,
    /// The selector as text, for the scale subresource.
    pub selector: Option<String>,
    /// Ready, and the conditions that explain it.
    #[serde(skip_serializing_if = "Conditions::is_empty")]
    pub conditions: Conditions,
}
