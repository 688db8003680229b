//! The first version, whose schedule is a cron expression.

use crate::status::CronTabStatus;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use slipway_framework::prelude::*;

/// What to run, and when.
#[derive(CustomResource, Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[kube(group = "cron.example.com", version = "v1", kind = "CronTab")]
#[kube(namespaced, status = "CronTabStatus", doc = "Runs Jobs on a schedule.")]
#[kube(printcolumn(
    name = "Next",
    type_ = "string",
    json_path = ".status.nextScheduleTime"
))]
#[kube(printcolumn(
    name = "State",
    type_ = "string",
    json_path = ".status.conditions[?(@.type=='Scheduled')].reason"
))]
#[kube(crates(kube = "kube", kube_core = "kube::core", k8s_openapi = "k8s_openapi"))]
#[serde(rename_all = "camelCase")]
pub struct CronTabSpec {
    /// When to run, in UTC: five cron fields, or a nickname such as `@daily`.
    pub schedule: Option<String>,
    /// The container image. The default is `busybox:1.37`.
    pub image: Option<String>,
    /// The command with its arguments. The default is the image's own.
    pub command: Option<Vec<String>>,
    /// Whether to stop creating Jobs. Those that exist run on.
    pub suspend: Option<bool>,
    /// How many finished Jobs to keep. The default is 3.
    pub history_limit: Option<i32>,
}
