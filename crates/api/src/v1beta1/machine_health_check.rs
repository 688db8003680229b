//! The MachineHealthCheck kind.

use crate::{int_or_percent, unset::is_default};
use k8s_openapi::apimachinery::pkg::{apis::meta::v1::Time, util::intstr::IntOrString};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use slipway_core::{Conditions, LabelSelector};

/// What counts as unhealthy, and how fast to repair it.
#[skip_serializing_none]
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[kube(
    group = "cluster.k8s.io",
    version = "v1beta1",
    kind = "MachineHealthCheck",
    namespaced
)]
#[kube(
    shortname = "mhc",
    category = "cluster-api",
    derive = "Default",
    derive = "PartialEq"
)]
#[kube(
    doc = "Watches Machines, and repairs the unhealthy ones by deleting them, so that their sets replace them."
)]
#[kube(status = "MachineHealthCheckStatus")]
#[kube(printcolumn(
    name = "Expected",
    type_ = "integer",
    json_path = ".status.expectedMachines"
))]
#[kube(printcolumn(
    name = "Healthy",
    type_ = "integer",
    json_path = ".status.currentHealthy"
))]
#[kube(printcolumn(
    name = "MaxUnhealthy",
    type_ = "string",
    json_path = ".spec.maxUnhealthy"
))]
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
pub struct MachineHealthCheckSpec {
    /// Picks the Machines to watch. Required.
    #[serde(skip_serializing_if = "is_default")]
    pub selector: LabelSelector,
    /// Node conditions that make a Machine unhealthy. Defaults to Ready being False or Unknown for 300 seconds.
    /// A Machine that has failed, or whose Node is gone, is always unhealthy.
    pub unhealthy_conditions: Option<Vec<UnhealthyCondition>>,
    /// How long a Machine may be without its first Node. Defaults to 600. 0 means no limit.
    pub node_startup_timeout_seconds: Option<i32>,
    /// Repair stops while more Machines than this look unhealthy: a count, or a percentage. Defaults to 40%.
    /// A percentage is rounded down, but not below one Machine.
    pub max_unhealthy: Option<IntOrString>,
    /// How many repairs may be under way at once. One ends when its replacement is healthy. Defaults to 1.
    pub max_in_flight: Option<i32>,
}

/// A state of a Node that makes its Machine unhealthy, once it has lasted.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct UnhealthyCondition {
    /// The Node condition, such as Ready or DiskPressure.
    #[serde(rename = "type")]
    #[serde(skip_serializing_if = "String::is_empty")]
    pub type_: String,
    /// True, False or Unknown.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub status: String,
    /// How long it must last. Required.
    pub timeout_seconds: Option<i32>,
}

impl MachineHealthCheckSpec {
    /// The unhealthy conditions, or the default ones if unset.
    pub fn unhealthy_conditions(&self) -> Vec<UnhealthyCondition> {
        if let Some(conditions) = &self.unhealthy_conditions {
            return conditions.clone();
        }
        ["False", "Unknown"]
            .into_iter()
            .map(|status| UnhealthyCondition {
                type_: "Ready".into(),
                status: status.into(),
                timeout_seconds: Some(300),
            })
            .collect()
    }

    /// How long a Machine may wait for its first Node, or the default if unset.
    pub fn node_startup_timeout_seconds(&self) -> i32 {
        self.node_startup_timeout_seconds.unwrap_or(600)
    }

    /// How many repairs may be under way at once, or the default if unset.
    pub fn max_in_flight(&self) -> i32 {
        self.max_in_flight.unwrap_or(1)
    }

    /// How many of `machines` may look unhealthy before repair stops. A malformed limit allows
    /// none.
    pub fn max_unhealthy_of(&self, machines: i32) -> i64 {
        let limit = self.max_unhealthy();
        let number = int_or_percent::number(&limit).unwrap_or(0);
        if number <= 0 {
            return 0;
        }
        match limit {
            IntOrString::Int(_) => number,
            IntOrString::String(_) => (number.saturating_mul(machines.into()) / 100).max(1),
        }
    }

    pub(crate) fn max_unhealthy(&self) -> IntOrString {
        self.max_unhealthy
            .clone()
            .unwrap_or_else(|| IntOrString::String("40%".to_owned()))
    }
}

/// The observed state of a MachineHealthCheck.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct MachineHealthCheckStatus {
    /// How many Machines it watches, apart from those being deleted.
    pub expected_machines: Option<i32>,
    /// How many of them have a Node in none of the unhealthy conditions.
    pub current_healthy: Option<i32>,
    /// When the present run of repairs began. A Machine made since then counts as a replacement.
    pub repairing_since: Option<Time>,
    /// When it last deleted a Machine.
    pub last_repair_time: Option<Time>,
    /// How many replacements in this run were unhealthy too. Each doubles the wait before the next is repaired.
    pub failed_replacements: Option<i32>,
    /// Ready and RemediationAllowed.
    #[serde(skip_serializing_if = "Conditions::is_empty")]
    pub conditions: Conditions,
    /// The generation that this status describes.
    pub observed_generation: Option<i64>,
}
