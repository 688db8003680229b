//! An operator that runs Jobs on a schedule.

#[path = "../src/controller.rs"]
mod controller;
#[path = "../src/job.rs"]
mod job;
#[path = "../src/plan.rs"]
mod plan;
mod rules;
#[path = "../src/status.rs"]
pub mod status;
#[path = "../src/timetable.rs"]
mod timetable;
#[path = "../src/v1.rs"]
pub mod v1;

use controller::CronTabController;
use k8s_openapi::api::batch::v1::Job;
use slipway_framework::prelude::*;

// The stored version, which is the only one that the rules and the controller know.
use v1::CronTab;

/// The kind, from which the CRD and the webhooks derive.
pub fn kind() -> Kind {
    Kind::stored_as::<CronTab>()
        .validator(rules::validate)
        .build()
}

/// The operator, from which the manager and its manifests derive.
pub fn operator() -> Operator {
    let crontabs = Registration::new(kind())
        .controller(CronTabController::new)
        .owns::<Job>()
        .writable_by_users();
    Operator::new("cron").register(crontabs)
}
