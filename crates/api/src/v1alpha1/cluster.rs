//! The Cluster kind.

use super::provider::ProviderSpec;
use crate::{
    unset::is_default,
    v1beta1::{ApiEndpoint, ClusterNetwork},
};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use slipway_core::{Conditions, Opaque};

/// The desired state of a Cluster.
#[skip_serializing_none]
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[kube(
    group = "cluster.k8s.io",
    version = "v1alpha1",
    kind = "Cluster",
    namespaced
)]
#[kube(
    shortname = "cl",
    category = "cluster-api",
    derive = "Default",
    derive = "PartialEq"
)]
#[kube(doc = "A Kubernetes cluster: its networks, and the infrastructure that its Machines share.")]
#[kube(status = "ClusterStatus")]
#[kube(printcolumn(
    name = "Ready",
    type_ = "string",
    json_path = r#".status.v1beta1.conditions[?(@.type=="Ready")].status"#
))]
#[kube(printcolumn(
    name = "Reason",
    type_ = "string",
    json_path = r#".status.v1beta1.conditions[?(@.type=="Ready")].reason"#
))]
#[kube(printcolumn(
    name = "Endpoint",
    type_ = "string",
    json_path = ".status.apiEndpoints[0].host"
))]
#[kube(printcolumn(
    name = "Age",
    type_ = "date",
    json_path = ".metadata.creationTimestamp"
))]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ClusterSpec {
    /// The cluster's networks. Required.
    #[serde(skip_serializing_if = "is_default")]
    pub cluster_network: ClusterNetwork,
    /// The provider's configuration for shared infrastructure, if the cluster needs any.
    pub provider_spec: Option<ProviderSpec>,
    /// The 2018 name of providerSpec. Set only one of them.
    pub provider_config: Option<ProviderSpec>,
}

/// The observed state of a Cluster.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ClusterStatus {
    /// Where the cluster's API server can be reached.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub api_endpoints: Vec<ApiEndpoint>,
    /// One word for an error that retrying will not fix.
    pub error_reason: Option<String>,
    /// That error, for people.
    pub error_message: Option<String>,
    /// Whatever the provider records.
    pub provider_status: Option<Opaque>,
    /// The status that v1beta1 adds. If a client drops it, the controller writes it again.
    pub v1beta1: Option<NewerClusterStatus>,
}

/// The part of a Cluster's status that v1beta1 adds.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct NewerClusterStatus {
    /// The key that its provider is sent with each call, if that is not its UID. A move sets it to the first UID.
    pub idempotency_key: Option<String>,
    /// Ready, and the conditions that explain it.
    #[serde(skip_serializing_if = "Conditions::is_empty")]
    pub conditions: Conditions,
    /// The generation that this status describes.
    pub observed_generation: Option<i64>,
}
