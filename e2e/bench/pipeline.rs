//! An operator whose conversion computes values and reaches into a list, which Slipway's does not.

use slipway_framework::prelude::*;
use std::num::ParseIntError;

pub const CRD: &str = "pipelines.bench.example.com";
pub const V1: &str = "bench.example.com/v1";
pub const V2: &str = "bench.example.com/v2";

pub fn program() -> Program {
    let from_v1 = Conversion::new()
        .computed("spec.schedule", "spec.schedule", parse_cron, format_cron)
        .moved("spec.tasks[*].image", "spec.tasks[*].container.image")
        .computed(
            "spec.tasks[*].timeout",
            "spec.tasks[*].timeoutSeconds",
            parse_seconds,
            format_seconds,
        );
    let kind = Kind::stored_as::<v2::Pipeline>()
        .also_serves::<v1::Pipeline>(from_v1)
        .build();
    let operator = Operator::new("pipelines").register(Registration::new(kind));
    Program::new("pipelines", "1.0.0", operator)
}

/// It fails on a macro such as `@daily`, so the framework has to preserve that.
fn parse_cron(cron: &str) -> Result<v2::Schedule, &'static str> {
    let fields: Vec<String> = cron.split_whitespace().map(str::to_owned).collect();
    let [minute, hour, day, month, weekday] = fields.try_into().or(Err("needs five fields"))?;
    Ok(v2::Schedule {
        minute,
        hour,
        day,
        month,
        weekday,
    })
}

fn format_cron(schedule: &v2::Schedule) -> String {
    format!(
        "{} {} {} {} {}",
        schedule.minute, schedule.hour, schedule.day, schedule.month, schedule.weekday
    )
}

/// `2m` would come back as `120s`, so the framework has to preserve it.
fn parse_seconds(duration: &str) -> Result<i64, ParseIntError> {
    match duration.strip_suffix('m') {
        Some(minutes) => Ok(minutes.parse::<i64>()?.saturating_mul(60)),
        None => duration.trim_end_matches('s').parse(),
    }
}

fn format_seconds(seconds: &i64) -> String {
    format!("{seconds}s")
}

mod v1 {
    use kube::CustomResource;
    use schemars::JsonSchema;
    use serde::{Deserialize, Serialize};
    use std::collections::BTreeMap;

    #[derive(CustomResource, Clone, Debug, Deserialize, Serialize, JsonSchema)]
    #[kube(group = "bench.example.com", version = "v1", kind = "Pipeline")]
    #[kube(namespaced)]
    pub struct PipelineSpec {
        schedule: Option<String>,
        tasks: Option<Vec<Task>>,
    }

    #[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
    struct Task {
        name: String,
        image: Option<String>,
        timeout: Option<String>,
        command: Option<Vec<String>>,
        env: Option<BTreeMap<String, String>>,
    }
}

mod v2 {
    use kube::CustomResource;
    use schemars::JsonSchema;
    use serde::{Deserialize, Serialize};
    use std::collections::BTreeMap;

    #[derive(CustomResource, Clone, Debug, Deserialize, Serialize, JsonSchema)]
    #[kube(group = "bench.example.com", version = "v2", kind = "Pipeline")]
    #[kube(namespaced)]
    pub struct PipelineSpec {
        schedule: Option<Schedule>,
        tasks: Option<Vec<Task>>,
    }

    #[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
    pub struct Schedule {
        pub minute: String,
        pub hour: String,
        pub day: String,
        pub month: String,
        pub weekday: String,
    }

    #[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
    #[serde(rename_all = "camelCase")]
    struct Task {
        name: String,
        container: Option<Container>,
        timeout_seconds: Option<i64>,
        command: Option<Vec<String>>,
        env: Option<BTreeMap<String, String>>,
    }

    #[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
    struct Container {
        image: Option<String>,
    }
}
