//! The Machine kind.

use super::provider::ProviderSpec;
use crate::{
    unset::is_default,
    v1beta1::{
        ConfigSource, LastOperation, Metadata, NodeAddress, NodeCondition, ObjectReference, Taint,
        Versions,
    },
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use slipway_core::{Conditions, Opaque};

/// The desired state of a Machine.
#[skip_serializing_none]
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[kube(
    group = "cluster.k8s.io",
    version = "v1alpha1",
    kind = "Machine",
    namespaced
)]
#[kube(
    shortname = "ma",
    category = "cluster-api",
    derive = "Default",
    derive = "PartialEq"
)]
#[kube(
    doc = "One server, and the Node that it becomes. Deleting it drains the Node and destroys the server."
)]
#[kube(status = "MachineStatus")]
#[kube(printcolumn(name = "Phase", type_ = "string", json_path = ".status.phase"))]
#[kube(printcolumn(
    name = "Ready",
    type_ = "string",
    json_path = r#".status.v1beta1.conditions[?(@.type=="Ready")].status"#
))]
#[kube(printcolumn(name = "Node", type_ = "string", json_path = ".status.nodeRef.name"))]
#[kube(printcolumn(
    name = "Version",
    type_ = "string",
    json_path = ".spec.versions.kubelet"
))]
#[kube(printcolumn(
    name = "Reason",
    type_ = "string",
    json_path = r#".status.v1beta1.conditions[?(@.type=="Ready")].reason"#,
    priority = 1
))]
#[kube(printcolumn(
    name = "ProviderID",
    type_ = "string",
    json_path = ".spec.providerID",
    priority = 1
))]
#[kube(printcolumn(
    name = "Age",
    type_ = "date",
    json_path = ".metadata.creationTimestamp"
))]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct MachineSpec {
    /// The name, labels and annotations of the Node.
    #[serde(skip_serializing_if = "is_default")]
    pub metadata: Metadata,
    /// Taints to keep on the Node.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub taints: Vec<Taint>,
    /// The provider's configuration. The server keeps the one that it was built with.
    pub provider_spec: Option<ProviderSpec>,
    /// The 2018 name of providerSpec. Set only one of them.
    pub provider_config: Option<ProviderSpec>,
    /// The provider's name for the server, as in the Node's spec.providerID. It cannot change once set.
    #[serde(rename = "providerID")]
    pub provider_id: Option<String>,
    /// The versions of Kubernetes to run.
    pub versions: Option<Versions>,
    /// Where the kubelet's configuration comes from.
    pub config_source: Option<ConfigSource>,
}

/// What each Machine is made from.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct MachineTemplate {
    /// Labels and annotations for each Machine. The labels must match the selector.
    #[serde(skip_serializing_if = "is_default")]
    pub metadata: Metadata,
    /// The spec of each Machine.
    #[serde(skip_serializing_if = "is_default")]
    pub spec: MachineSpec,
}

/// The observed state of a Machine.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct MachineStatus {
    /// Pending, Provisioning, Provisioned, Running, Deleting or Failed.
    pub phase: Option<String>,
    /// The Machine's Node.
    pub node_ref: Option<ObjectReference>,
    /// When the phase last changed.
    pub last_updated: Option<Time>,
    /// The versions that the server runs.
    pub versions: Option<Versions>,
    /// One word for an error that retrying will not fix.
    pub error_reason: Option<String>,
    /// That error, for people.
    pub error_message: Option<String>,
    /// Whatever the provider records.
    pub provider_status: Option<Opaque>,
    /// The server's addresses.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub addresses: Vec<NodeAddress>,
    /// The Node's conditions.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<NodeCondition>,
    /// The last operation on the server, where another controller records it.
    pub last_operation: Option<LastOperation>,
    /// The status that v1beta1 adds. If a client drops it, the controller writes it again.
    pub v1beta1: Option<NewerMachineStatus>,
}

/// The part of a Machine's status that v1beta1 adds.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct NewerMachineStatus {
    /// The ID that the provider itself reported. Only the Node with this ID is ever changed, drained or deleted.
    #[serde(rename = "confirmedProviderID")]
    pub confirmed_provider_id: Option<String>,
    /// The key that its provider is sent with each call, if that is not its UID. A move sets it to the first UID.
    pub idempotency_key: Option<String>,
    /// Ready, and the conditions that explain it.
    #[serde(skip_serializing_if = "Conditions::is_empty")]
    pub conditions: Conditions,
    /// The generation that this status describes.
    pub observed_generation: Option<i64>,
}
