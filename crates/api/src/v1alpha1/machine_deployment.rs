//! The MachineDeployment kind.

use super::machine::MachineTemplate;
use crate::{unset::is_default, v1beta1::Strategy};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use slipway_core::{Conditions, LabelSelector};

/// The desired state of a MachineDeployment.
#[skip_serializing_none]
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[kube(
    group = "cluster.k8s.io",
    version = "v1alpha1",
    kind = "MachineDeployment",
    namespaced
)]
#[kube(
    shortname = "md",
    category = "cluster-api",
    derive = "Default",
    derive = "PartialEq"
)]
#[kube(doc = "A pool of Machines that are replaced, a few at a time, when their template changes.")]
#[kube(status = "MachineDeploymentStatus")]
#[kube(scale(
    spec_replicas_path = ".spec.replicas",
    status_replicas_path = ".status.replicas",
    label_selector_path = ".status.v1beta1.selector"
))]
#[kube(printcolumn(name = "Desired", type_ = "integer", json_path = ".spec.replicas"))]
#[kube(printcolumn(name = "Current", type_ = "integer", json_path = ".status.replicas"))]
#[kube(printcolumn(
    name = "Up-to-date",
    type_ = "integer",
    json_path = ".status.updatedReplicas"
))]
#[kube(printcolumn(
    name = "Available",
    type_ = "integer",
    json_path = ".status.availableReplicas"
))]
#[kube(printcolumn(
    name = "Version",
    type_ = "string",
    json_path = ".spec.template.spec.versions.kubelet"
))]
#[kube(printcolumn(
    name = "Progress",
    type_ = "string",
    json_path = r#".status.v1beta1.conditions[?(@.type=="Progressing")].reason"#,
    priority = 1
))]
#[kube(printcolumn(
    name = "Age",
    type_ = "date",
    json_path = ".metadata.creationTimestamp"
))]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct MachineDeploymentSpec {
    /// How many Machines there should be. Defaults to 1, or stays within the autoscaler's bounds if it has them.
    pub replicas: Option<i32>,
    /// Picks the deployment's sets and Machines. Required.
    #[serde(skip_serializing_if = "is_default")]
    pub selector: LabelSelector,
    /// What the Machines are made from.
    #[serde(skip_serializing_if = "is_default")]
    pub template: MachineTemplate,
    /// How Machines are replaced.
    #[serde(skip_serializing_if = "is_default")]
    pub strategy: Strategy,
    /// How long a Machine must be ready before it counts as available. Defaults to 0.
    pub min_ready_seconds: Option<i32>,
    /// How many old, empty MachineSets to keep for rolling back. Defaults to 1.
    pub revision_history_limit: Option<i32>,
    /// Holds back changes to the template. Scaling goes on.
    pub paused: Option<bool>,
    /// How long a rollout may make no progress before its Progressing condition turns False. Defaults to 600.
    pub progress_deadline_seconds: Option<i32>,
}

/// The observed state of a MachineDeployment. Its counts leave out Machines that are being deleted.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct MachineDeploymentStatus {
    /// How many Machines the deployment has.
    pub replicas: Option<i32>,
    /// How many are made from the current template.
    pub updated_replicas: Option<i32>,
    /// How many have a ready Node.
    pub ready_replicas: Option<i32>,
    /// How many have been ready for minReadySeconds.
    pub available_replicas: Option<i32>,
    /// How many more must become available to reach spec.replicas.
    pub unavailable_replicas: Option<i32>,
    /// The generation that this status describes.
    pub observed_generation: Option<i64>,
    /// The status that v1beta1 adds. If a client drops it, the controller writes it again.
    pub v1beta1: Option<NewerDeploymentStatus>,
}

/// The part of a MachineDeployment's status that v1beta1 adds.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct NewerDeploymentStatus {
    /// How many more Machines are being deleted.
    pub deleting_replicas: Option<i32>,
    /// When an unfinished rollout last advanced. The progress deadline counts from here.
    pub last_progress_time: Option<Time>,
    /// The selector as text, for the scale subresource.
    pub selector: Option<String>,
    /// Ready, Available and Progressing.
    #[serde(skip_serializing_if = "Conditions::is_empty")]
    pub conditions: Conditions,
}
