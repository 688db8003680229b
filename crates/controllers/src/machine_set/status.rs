//! What a set's status says.

use super::plan::{INVALID_SELECTOR, Observed, Plan};
use crate::{
    claim::INVALID_CONFIGURATION,
    metadata::is_deleting,
    report::{Reporter, Wait, count},
};
use jiff::Timestamp;
use kube::ResourceExt;
use slipway_api::{
    v1beta1::{Machine, MachineSetStatus},
    well_known::condition::{DELETING, REPLICA_FAILURE, STALLED},
};

pub(super) fn derive(observed: &Observed, plan: &Plan, now: Timestamp) -> MachineSetStatus {
    let set = &*observed.set;
    let roster = &plan.roster;
    let labels = &set.spec.template.metadata.labels;
    let replicas = set.spec.replicas();
    let is_fully_labeled = |machine: &Machine| {
        labels
            .iter()
            .all(|(key, value)| machine.labels().get(key) == Some(value))
    };
    let invalid = plan
        .failure
        .as_ref()
        .filter(|failure| failure.reason == INVALID_SELECTOR);

    let mut status = set.status.clone().unwrap_or_default();
    status.replicas = Some(roster.total());
    status.fully_labeled_replicas = Some(count(
        roster
            .members
            .iter()
            .filter(|it| is_fully_labeled(&it.machine))
            .count(),
    ));
    status.ready_replicas = Some(roster.ready());
    status.available_replicas = Some(roster.available());
    status.deleting_replicas = Some(roster.deleting);
    status.observed_generation = set.metadata.generation;
    status.failure_reason = invalid.map(|_| INVALID_CONFIGURATION.to_owned());
    status.failure_message = invalid.map(|failure| failure.message.clone());
    status.selector = Some(set.spec.selector.to_string());

    let counts = format!(
        "it wants {replicas} and has {}, with {} available",
        roster.total(),
        roster.available()
    );
    let obstacle =
        plan.failure
            .clone()
            .or(plan.delay.clone())
            .or(match roster.total().cmp(&replicas) {
                std::cmp::Ordering::Less => Some(Wait::new("ScalingUp", counts)),
                std::cmp::Ordering::Greater => Some(Wait::new("ScalingDown", counts)),
                std::cmp::Ordering::Equal => {
                    (roster.available() < replicas).then(|| Wait::new("WaitingForMachines", counts))
                }
            });
    let mut reporter = Reporter {
        conditions: &mut status.conditions,
        generation: set.metadata.generation,
        now,
    };
    reporter.ready(obstacle);
    reporter.stalled(
        plan.failure
            .clone()
            .filter(Wait::is_stalled)
            .or_else(|| stalled_machine(plan))
            .as_ref(),
    );
    reporter.flag(REPLICA_FAILURE, plan.failure.as_ref());
    reporter.flag(DELETING, plan.delay.as_ref().filter(|_| is_deleting(set)));
    reporter.paused(observed.is_paused);
    status
}

fn stalled_machine(plan: &Plan) -> Option<Wait> {
    plan.roster.members.iter().find_map(|member| {
        let stall = member.machine.status.as_ref()?.conditions.get(STALLED)?;
        let message = format!(
            "the Machine {} ({}): {}",
            member.machine.name_any(),
            stall.reason,
            stall.message
        );
        Some(Wait::new("MachineStalled", message))
    })
}
