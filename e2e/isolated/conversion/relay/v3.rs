//! The version of a Relay that is newer than the stored one.

use super::v2::Probe;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use slipway_framework::prelude::*;

#[derive(CustomResource, Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[kube(group = "example.com", version = "v3", kind = "Relay", namespaced)]
#[kube(status = "RelayStatus")]
#[kube(scale(
    spec_replicas_path = ".spec.size",
    status_replicas_path = ".status.running"
))]
#[serde(rename_all = "camelCase")]
pub struct RelaySpec {
    pub hostname: Option<String>,
    pub port: Option<i32>,
    pub public: Option<bool>,
    pub size: Option<i32>,
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub routes: Option<Vec<Route>>,
    pub probes: Option<Vec<Probe>>,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Route {
    pub name: String,
    pub service: Option<String>,
    /// Such as `2s` or `1500ms`.
    pub timeout: Option<String>,
    pub retries: Option<i32>,
    pub mirror: Option<String>,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RelayStatus {
    pub state: Option<State>,
    pub running: Option<i32>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub enum State {
    Healthy,
    Degraded,
}
