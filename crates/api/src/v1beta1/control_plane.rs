//! The ControlPlane kind.

use super::{bootstrap::Bootstrap, cluster::ApiEndpoint, machine::Deletion, provider::Provider};
use crate::unset::{is_default, non_empty};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use slipway_core::{Conditions, Opaque};

/// The desired state of a ControlPlane.
#[skip_serializing_none]
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[kube(
    group = "cluster.k8s.io",
    version = "v1beta1",
    kind = "ControlPlane",
    namespaced
)]
#[kube(category = "cluster-api", derive = "Default", derive = "PartialEq")]
#[kube(
    doc = "The API servers and etcd of the Cluster that has the same name. Deleting it destroys them."
)]
#[kube(status = "ControlPlaneStatus")]
#[kube(scale(
    spec_replicas_path = ".spec.replicas",
    status_replicas_path = ".status.replicas"
))]
#[kube(printcolumn(name = "Desired", type_ = "integer", json_path = ".spec.replicas"))]
#[kube(printcolumn(
    name = "Healthy",
    type_ = "integer",
    json_path = ".status.readyReplicas"
))]
#[kube(printcolumn(
    name = "Up-to-date",
    type_ = "integer",
    json_path = ".status.upToDateReplicas"
))]
#[kube(printcolumn(name = "Version", type_ = "string", json_path = ".status.version"))]
#[kube(printcolumn(
    name = "State",
    type_ = "string",
    json_path = r#".status.conditions[?(@.type=="Ready")].reason"#
))]
#[kube(printcolumn(
    name = "Age",
    type_ = "date",
    json_path = ".metadata.creationTimestamp"
))]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ControlPlaneSpec {
    /// How many members there should be: an odd number up to 9. Defaults to 1.
    pub replicas: Option<i32>,
    /// The version of Kubernetes, such as 1.34.3. Required. It may rise by one minor release at a time.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub version: String,
    /// The load balancer in front of the API servers. Defaults to the Cluster's first endpoint, and cannot change.
    pub endpoint: Option<ApiEndpoint>,
    /// The provider's configuration for each member. Required. It must be inline.
    #[serde(skip_serializing_if = "is_default")]
    pub provider: Provider,
    /// Files and commands for each member, where its provider boots it with cloud-init.
    pub bootstrap: Option<Box<Bootstrap>>,
    /// Settings for kubeadm.
    #[serde(skip_serializing_if = "is_default")]
    pub kubeadm: KubeadmSettings,
    /// Whether ordinary Pods may run on the members. By default a taint keeps them off.
    pub schedulable: Option<bool>,
    /// How long a member's deletion waits at each step.
    #[serde(skip_serializing_if = "is_default")]
    pub deletion: Deletion,
    /// How long kubeadm may take on a new member. Defaults to 600.
    pub join_timeout_seconds: Option<i32>,
    /// How long a member may be unhealthy before it is replaced. Defaults to 300. 0 means never.
    pub repair_after_seconds: Option<i32>,
}

/// Settings for kubeadm, in its own formats.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct KubeadmSettings {
    /// Fields of the ClusterConfiguration, at v1beta4. A change is rolled out a member at a time.
    pub cluster_configuration: Option<Opaque>,
    /// A folder of patches for kubeadm, on each server. A change is rolled out a member at a time.
    pub patches_directory: Option<String>,
    /// Fields of the cluster's first KubeletConfiguration. They cannot change.
    pub kubelet_configuration: Option<Opaque>,
    /// Fields of the cluster's first KubeProxyConfiguration. They cannot change.
    pub kube_proxy_configuration: Option<Opaque>,
    /// The add-ons that kubeadm init leaves out: addon/coredns, addon/kube-proxy. They cannot change.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub skip_phases: Vec<String>,
}

impl ControlPlaneSpec {
    /// How many members there should be, or the default if unset.
    pub fn replicas(&self) -> i32 {
        self.replicas.unwrap_or(1)
    }

    /// How long kubeadm may take on a new member, or the default if unset.
    pub fn join_timeout_seconds(&self) -> i32 {
        self.join_timeout_seconds.unwrap_or(600)
    }

    /// How long a member may be unhealthy, or the default if unset. 0 means for ever.
    pub fn repair_after_seconds(&self) -> i32 {
        self.repair_after_seconds.unwrap_or(300)
    }
}

impl KubeadmSettings {
    /// The folder of patches, if one is set.
    pub fn patches_directory(&self) -> Option<&str> {
        non_empty(&self.patches_directory)
    }
}

/// The observed state of a ControlPlane.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ControlPlaneStatus {
    /// How many Machines it has, apart from those being deleted.
    pub replicas: Option<i32>,
    /// How many of them are healthy members.
    pub ready_replicas: Option<i32>,
    /// How many of them have the spec's version and settings, and certificates that are not due for renewal.
    pub up_to_date_replicas: Option<i32>,
    /// The version that every member, kube-proxy and CoreDNS last had together.
    pub version: Option<String>,
    /// etcd's members, as etcd last reported them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub members: Vec<ControlPlaneMember>,
    /// When the first of the cluster's CAs expires.
    pub authorities_expire: Option<Time>,
    /// When the certificate in the Cluster's kubeconfig expires, if it has one.
    pub kubeconfig_expires: Option<Time>,
    /// Ready and Available.
    #[serde(skip_serializing_if = "Conditions::is_empty")]
    pub conditions: Conditions,
    /// The generation that this status describes.
    pub observed_generation: Option<i64>,
}

/// One member of etcd, with the API server beside it.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ControlPlaneMember {
    /// Its ID in etcd, in hexadecimal.
    pub id: String,
    /// Its name in etcd, which is its Node's. It has none until it has started.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub name: String,
    /// Its Machine, if it has one.
    pub machine: Option<String>,
    /// Its Machine's version, or the one that it is being upgraded to in place.
    pub version: Option<String>,
    /// Voter or Learner.
    pub role: String,
    /// Whether it votes and has caught up, its kubelet reports, and its static Pods are ready.
    pub healthy: bool,
    /// What is wrong with it.
    pub problem: Option<String>,
    /// Since when it has been unhealthy.
    pub unhealthy_since: Option<Time>,
    /// When its certificates expire.
    pub certificates_expire: Option<Time>,
}
