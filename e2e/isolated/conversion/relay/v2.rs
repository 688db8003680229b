//! The stored version of a Relay.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use slipway_framework::prelude::*;

#[derive(CustomResource, Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[kube(group = "example.com", version = "v2", kind = "Relay", namespaced)]
#[kube(status = "RelayStatus")]
#[kube(scale(
    spec_replicas_path = ".spec.scaling.replicas",
    status_replicas_path = ".status.running"
))]
#[serde(rename_all = "camelCase")]
pub struct RelaySpec {
    pub host: Option<String>,
    pub port: Option<i32>,
    pub public: Option<bool>,
    pub scaling: Option<Scaling>,
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub routes: Option<Vec<Route>>,
    pub probes: Option<Vec<Probe>>,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Scaling {
    pub replicas: Option<i32>,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Route {
    pub name: String,
    pub target: Option<Target>,
    pub timeout_millis: Option<i64>,
    pub retries: Option<i32>,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Target {
    pub service: Option<String>,
}

/// It has neither a key nor a name, so conversion can only tell probes apart by their content.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Probe {
    pub path: Option<String>,
    pub period_millis: Option<i64>,
    pub failures: Option<i32>,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RelayStatus {
    pub degraded: Option<bool>,
    pub running: Option<i32>,
}
