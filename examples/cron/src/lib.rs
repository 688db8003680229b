//! An operator that runs Jobs on a schedule.

mod controller;
mod job;
mod plan;
mod rules;
pub mod status;
mod timetable;
pub mod v1;
pub mod v2;

use controller::CronTabController;
use k8s_openapi::api::batch::v1::Job;
use slipway_framework::prelude::*;

// The stored version, which is the only one that the rules and the controller know.
use v2::CronTab;

/// The kind, from which the CRD and the webhooks derive.
pub fn kind() -> Kind {
    let from_v1 = Conversion::new().computed(
        "spec.schedule",
        "spec.schedule",
        v2::Schedule::parse,
        v2::Schedule::to_cron,
    );
    Kind::stored_as::<CronTab>()
        .also_serves::<v1::CronTab>(from_v1)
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
