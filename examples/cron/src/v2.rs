//! The second version, whose schedule is an object, and the functions that convert a schedule.

use crate::status::CronTabStatus;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use slipway_framework::prelude::*;

/// What to run, and when.
#[derive(CustomResource, Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[kube(group = "cron.example.com", version = "v2", kind = "CronTab")]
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
    /// When to run, in UTC.
    pub schedule: Option<Schedule>,
    /// The container image. The default is `busybox:1.37`.
    pub image: Option<String>,
    /// The command with its arguments. The default is the image's own.
    pub command: Option<Vec<String>>,
    /// Whether to stop creating Jobs. Those that exist run on.
    pub suspend: Option<bool>,
    /// How many finished Jobs to keep. The default is 3.
    pub history_limit: Option<i32>,
}

/// The five fields of a cron expression. One that is left out means `*`.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Schedule {
    /// From 0 to 59.
    pub minute: Option<String>,
    /// From 0 to 23.
    pub hour: Option<String>,
    /// From 1 to 31.
    pub day_of_month: Option<String>,
    /// From 1 to 12, or JAN to DEC.
    pub month: Option<String>,
    /// From 0 to 7, or SUN to SAT. Both 0 and 7 are Sunday.
    pub day_of_week: Option<String>,
}

#[derive(Debug, thiserror::Error)]
#[error("must have five fields, or be a nickname such as @daily")]
pub(crate) struct NotFiveFields;

impl Schedule {
    /// Cuts up a cron expression. What is in each field is for the validator to judge.
    pub(crate) fn parse(expression: &str) -> Result<Self, NotFiveFields> {
        let expression = match expression.trim().to_lowercase().as_str() {
            "@yearly" | "@annually" => "0 0 1 1 *",
            "@monthly" => "0 0 1 * *",
            "@weekly" => "0 0 * * 0",
            "@daily" | "@midnight" => "0 0 * * *",
            "@hourly" => "0 * * * *",
            _ => expression,
        };
        let fields: Vec<&str> = expression.split_whitespace().collect();
        let [minute, hour, day_of_month, month, day_of_week] = fields[..] else {
            return Err(NotFiveFields);
        };

        let unless_star = |field: &str| (field != "*").then(|| field.to_owned());
        Ok(Self {
            minute: unless_star(minute),
            hour: unless_star(hour),
            day_of_month: unless_star(day_of_month),
            month: unless_star(month),
            day_of_week: unless_star(day_of_week),
        })
    }

    pub(crate) fn to_cron(&self) -> String {
        self.fields().join(" ")
    }

    /// The fields in cron's order, with `*` for those that are left out.
    pub(crate) fn fields(&self) -> [&str; 5] {
        let fields = [
            &self.minute,
            &self.hour,
            &self.day_of_month,
            &self.month,
            &self.day_of_week,
        ];
        fields.map(|field| field.as_deref().unwrap_or("*"))
    }
}
