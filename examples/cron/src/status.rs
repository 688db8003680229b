//! The status, which every version shares.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use slipway_framework::prelude::*;

/// What has run, and what runs next.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CronTabStatus {
    /// When the latest Job was due.
    pub last_schedule_time: Option<Time>,
    /// When the next Job is due, if one is.
    pub next_schedule_time: Option<Time>,
    /// `Scheduled` says whether another Job will come, and if not, why.
    #[serde(default)]
    pub conditions: Conditions,
}
