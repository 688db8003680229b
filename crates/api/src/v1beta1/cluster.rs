//! The Cluster kind.

use super::provider::Provider;
use crate::unset::is_default;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use slipway_core::{Conditions, Opaque};

/// The desired state of a Cluster.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[kube(
    group = "cluster.k8s.io",
    version = "v1beta1",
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
    json_path = r#".status.conditions[?(@.type=="Ready")].status"#
))]
#[kube(printcolumn(
    name = "Reason",
    type_ = "string",
    json_path = r#".status.conditions[?(@.type=="Ready")].reason"#
))]
#[kube(printcolumn(
    name = "Endpoint",
    type_ = "string",
    json_path = ".status.apiEndpoints[0].host"
))]
#[kube(printcolumn(
    name = "Provider",
    type_ = "string",
    json_path = ".spec.provider.config.kind",
    priority = 1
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
    #[serde(skip_serializing_if = "is_default")]
    pub provider: Provider,
}

/// A cluster's address ranges and DNS domain.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ClusterNetwork {
    /// The ranges that Service addresses come from. Required.
    #[serde(skip_serializing_if = "is_default")]
    pub services: NetworkRanges,
    /// The ranges that Pod addresses come from. Required.
    #[serde(skip_serializing_if = "is_default")]
    pub pods: NetworkRanges,
    /// The DNS domain of Services, such as cluster.local. Required.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub service_domain: String,
}

/// Ranges of IP addresses.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct NetworkRanges {
    /// At least one range, such as 10.96.0.0/12.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub cidr_blocks: Vec<String>,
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
    pub failure_reason: Option<String>,
    /// That error, for people.
    pub failure_message: Option<String>,
    /// Whatever the provider records.
    pub provider_status: Option<Opaque>,
    /// The key that its provider is sent with each call, if that is not its UID. A move sets it to the first UID.
    pub idempotency_key: Option<String>,
    /// Ready, and the conditions that explain it.
    #[serde(skip_serializing_if = "Conditions::is_empty")]
    pub conditions: Conditions,
    /// The generation that this status describes.
    pub observed_generation: Option<i64>,
}

/// An address of an API server.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ApiEndpoint {
    /// The name or IP address.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub host: String,
    /// The TCP port.
    pub port: Option<i32>,
}

impl ApiEndpoint {
    /// An endpoint at this host and port.
    pub fn new(host: impl Into<String>, port: u16) -> Self {
        Self {
            host: host.into(),
            port: Some(port.into()),
        }
    }

    /// The port, or Kubernetes' usual one if unset.
    pub fn port(&self) -> i32 {
        self.port.unwrap_or(6443)
    }

    /// `HOST:PORT`, as in a URL.
    pub fn authority(&self) -> String {
        if self.host.contains(':') {
            format!("[{}]:{}", self.host, self.port())
        } else {
            format!("{}:{}", self.host, self.port())
        }
    }
}
