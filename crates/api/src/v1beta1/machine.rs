//! The Machine kind.

use super::{
    bootstrap::Bootstrap,
    node::{ConfigSource, NodeAddress, NodeCondition, NodeSettings},
    provider::Provider,
    reference::ObjectReference,
};
use crate::unset::{is_default, non_empty};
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
    version = "v1beta1",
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
    json_path = r#".status.conditions[?(@.type=="Ready")].status"#
))]
#[kube(printcolumn(name = "Node", type_ = "string", json_path = ".status.nodeRef.name"))]
#[kube(printcolumn(name = "Version", type_ = "string", json_path = ".spec.version"))]
#[kube(printcolumn(
    name = "Reason",
    type_ = "string",
    json_path = r#".status.conditions[?(@.type=="Ready")].reason"#,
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
    /// The provider's configuration. The server keeps the one that it was built with.
    #[serde(skip_serializing_if = "is_default")]
    pub provider: Provider,
    /// The provider's name for the server, as in the Node's spec.providerID. It cannot change once set.
    #[serde(rename = "providerID")]
    pub provider_id: Option<String>,
    /// The kubelet's semantic version, such as 1.34.3.
    pub version: Option<String>,
    /// The control plane's semantic version. Setting it marks a control-plane Machine.
    pub control_plane_version: Option<String>,
    /// The zone to build the server in. A pool picks one if its provider reports any. The server cannot move.
    pub failure_domain: Option<String>,
    /// Files and commands for the server, where its provider boots it with cloud-init.
    pub bootstrap: Option<Box<Bootstrap>>,
    /// Settings for the Node. Labels, annotations and taints that others put on it are left alone.
    #[serde(skip_serializing_if = "is_default")]
    pub node: NodeSettings,
    /// Where the kubelet's configuration comes from.
    pub config_source: Option<Box<ConfigSource>>,
    /// How long deletion waits at each step.
    #[serde(skip_serializing_if = "is_default")]
    pub deletion: Deletion,
}

impl MachineSpec {
    /// The provider's name for the server, if it has one yet.
    pub fn provider_id(&self) -> Option<&str> {
        non_empty(&self.provider_id)
    }

    /// The zone to build the server in, if one is set.
    pub fn failure_domain(&self) -> Option<&str> {
        non_empty(&self.failure_domain)
    }

    /// Its files, commands and join settings, if it has any.
    pub fn bootstrap(&self) -> Option<&Bootstrap> {
        let bootstrap = self.bootstrap.as_deref();
        bootstrap.filter(|bootstrap| !is_default(*bootstrap))
    }

    /// The name that a server which is joined with kubeadm gives its Node, in a Machine of this name.
    ///
    /// It is not the server's host name, so that a server's next Node cannot collide with its last.
    pub fn node_name(&self, machine_name: &str) -> String {
        if let Some(name) = non_empty(&self.node.name) {
            return name.to_owned();
        }
        let prefix = self.node.generate_name.as_deref().unwrap_or_default();
        format!("{prefix}{machine_name}")
    }

    /// Whether the Machine runs the control plane.
    pub fn is_control_plane(&self) -> bool {
        non_empty(&self.control_plane_version).is_some()
    }
}

/// Limits on the waits in a Machine's deletion.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Deletion {
    /// How long to wait for Pods to leave before going on without them. Unset or 0 means no limit.
    pub drain_timeout_seconds: Option<i32>,
    /// How long to wait for volumes to detach before going on. Unset or 0 means no limit.
    pub volume_detach_timeout_seconds: Option<i32>,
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
    pub failure_reason: Option<String>,
    /// That error, for people.
    pub failure_message: Option<String>,
    /// Whatever the provider records.
    pub provider_status: Option<Opaque>,
    /// The server's addresses.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub addresses: Vec<NodeAddress>,
    /// The Node's conditions.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub node_conditions: Vec<NodeCondition>,
    /// The last operation on the server, where another controller records it.
    pub last_operation: Option<Box<LastOperation>>,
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

impl MachineStatus {
    /// Whether the Machine has met an error that retrying will not fix.
    pub fn has_failed(&self) -> bool {
        non_empty(&self.failure_reason).is_some() || non_empty(&self.failure_message).is_some()
    }

    /// The name of the Machine's Node, if it has had one.
    pub fn node_name(&self) -> Option<&str> {
        non_empty(&self.node_ref.as_ref()?.name)
    }
}

/// The versions of Kubernetes on a server.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Versions {
    /// The kubelet's semantic version, such as 1.34.3.
    pub kubelet: Option<String>,
    /// The control plane's semantic version, on a control-plane Machine only.
    pub control_plane: Option<String>,
}

/// An operation on a server.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct LastOperation {
    /// What was done, for people.
    pub description: Option<String>,
    /// When this record last changed.
    pub last_updated: Option<Time>,
    /// How far it got, such as Processing or Failed.
    pub state: Option<String>,
    /// The operation, such as Create or Delete.
    #[serde(rename = "type")]
    pub type_: Option<String>,
}
