//! The oldest version of a Relay.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use slipway_framework::prelude::*;

#[derive(CustomResource, Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[kube(group = "example.com", version = "v1", kind = "Relay", namespaced)]
#[kube(status = "RelayStatus")]
#[kube(scale(
    spec_replicas_path = ".spec.replicas",
    status_replicas_path = ".status.replicas"
))]
#[serde(rename_all = "camelCase")]
pub struct RelaySpec {
    /// `HOST` or `HOST:PORT`.
    pub address: Option<String>,
    pub public: Option<bool>,
    pub replicas: Option<i32>,
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub routes: Option<Vec<Route>>,
    pub probes: Option<Vec<Probe>>,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Route {
    pub name: String,
    pub backend: Option<String>,
    pub timeout_seconds: Option<i64>,
    pub comment: Option<String>,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Probe {
    pub path: Option<String>,
    pub period_seconds: Option<i64>,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RelayStatus {
    pub healthy: Option<bool>,
    pub replicas: Option<i32>,
}
