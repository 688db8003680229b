//! Derives a ControlPlane's status. These are pure functions.

use super::{
    observe::Observed,
    record::Stage,
    state::{Lifecycle, Member},
};
use crate::report::{Reporter, Wait, count};
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use slipway_api::{
    v1beta1::{ControlPlane, ControlPlaneMember, ControlPlaneStatus},
    well_known::condition::{AVAILABLE, DELETING},
};
use slipway_core::Condition;

/// Puts what was observed into the status.
pub(super) fn describe(status: &mut ControlPlaneStatus, observed: &Observed, now: Timestamp) {
    let state = &observed.state;
    let mut active: Vec<_> = state.machines.iter().collect();
    active.retain(|machine| machine.lifecycle == Lifecycle::Active);
    let healthy = active
        .iter()
        .filter(|machine| state.member_of(machine).is_some_and(Member::is_healthy));
    let current = active.iter().filter(|machine| !state.is_outdated(machine));
    status.replicas = Some(count(active.len()));
    status.ready_replicas = Some(count(healthy.count()));
    status.up_to_date_replicas = Some(count(current.count()));
    status.version = state
        .record
        .settled
        .as_ref()
        .map(|settled| settled.version.clone());
    status.authorities_expire = observed.keys.expiry().map(Time);

    let available = match &state.members {
        Ok(members) => {
            let members = members
                .iter()
                .map(|member| describe_member(observed, member, &status.members));
            status.members = members.collect();
            Condition::new(AVAILABLE, true, "HasQuorum", "")
        }
        Err(why) => {
            forget_health(status);
            let is_running = state.record.stage == Stage::Running;
            let reason = if is_running {
                "NoQuorum"
            } else {
                "Initializing"
            };
            Condition::new(AVAILABLE, false, reason, &**why)
        }
    };
    let generation = observed.control_plane.metadata.generation;
    status.conditions.set(available, generation, now);
}

/// For a reconcile that did not get as far as asking etcd.
pub(super) fn describe_unobserved(
    status: &mut ControlPlaneStatus,
    control_plane: &ControlPlane,
    wait: &Wait,
    now: Timestamp,
) {
    forget_health(status);
    let generation = control_plane.metadata.generation;
    status
        .conditions
        .set(wait.condition(AVAILABLE, None), generation, now);
}

/// While nobody looks, no member's time runs out.
fn forget_health(status: &mut ControlPlaneStatus) {
    for member in &mut status.members {
        member.healthy = false;
        member.problem = Some("its health is unknown".to_owned());
        member.unhealthy_since = None;
    }
}

fn describe_member(
    observed: &Observed,
    member: &Member,
    before: &[ControlPlaneMember],
) -> ControlPlaneMember {
    let machine = observed.state.machine_of(member);
    let machine = machine.and_then(|machine| observed.machine(&machine.name).ok());

    let mut described = ControlPlaneMember::default();
    described.id = format!("{:x}", member.id);
    described.name.clone_from(&member.name);
    described.machine = machine.and_then(|machine| machine.metadata.name.clone());
    // A member that is being upgraded may have the new version already, so it cannot go back.
    let change = observed.state.record.in_place.as_ref();
    let change = change.filter(|change| Some(&change.machine) == described.machine.as_ref());
    described.version = change
        .and_then(|change| change.version.clone())
        .or_else(|| machine?.spec.control_plane_version.clone());
    described.role = if member.is_learner {
        "Learner"
    } else {
        "Voter"
    }
    .to_owned();
    described.healthy = member.is_healthy();
    described.problem = member.problem().map(str::to_owned);
    // The API keeps whole seconds. Anything finer would make every status seem new.
    let seconds = member.unhealthy_since.map(Timestamp::as_second);
    described.unhealthy_since = seconds
        .and_then(|seconds| Timestamp::from_second(seconds).ok())
        .map(Time);

    let answer = observed
        .etcd_members
        .iter()
        .find(|found| found.id == member.id);
    let earlier = before.iter().find(|earlier| earlier.id == described.id);
    described.certificates_expire = match answer.and_then(|answer| answer.certificate) {
        Some(validity) => Some(Time(validity.not_after)),
        None => earlier.and_then(|earlier| earlier.certificates_expire.clone()),
    };
    described
}

/// Sets the conditions that say what the ControlPlane waits for.
pub(super) fn conclude(
    status: &mut ControlPlaneStatus,
    control_plane: &ControlPlane,
    wait: Option<&Wait>,
    now: Timestamp,
) {
    status.observed_generation = control_plane.metadata.generation;
    let mut reporter = Reporter {
        conditions: &mut status.conditions,
        generation: control_plane.metadata.generation,
        now,
    };
    reporter.paused(false);
    reporter.ready(wait.cloned());
    reporter.stalled(wait.filter(|wait| wait.is_stalled()));
    let is_deleting = control_plane.metadata.deletion_timestamp.is_some();
    reporter.flag(DELETING, wait.filter(|_| is_deleting));
}
