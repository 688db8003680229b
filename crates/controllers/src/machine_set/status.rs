//! Derives a set's status.

use super::{
    observe::Observed,
    plan::{INVALID_SELECTOR, Plan},
};
use crate::{
    claim::INVALID_CONFIGURATION,
    delete_priority::ActiveMachines,
    metadata::is_deleting,
    report::{Reporter, Wait, count},
};
use jiff::Timestamp;
use kube::ResourceExt;
use slipway_api::{
    v1beta1::{Machine, MachineSet, MachineSetStatus},
    well_known::condition::{DELETING, REPLICA_FAILURE, STALLED},
};

pub(super) fn derive(observed: &Observed, plan: &Plan, now: Timestamp) -> MachineSetStatus {
    let set = &*observed.set;
    let active = &plan.active;
    let fully_labeled = active
        .iter()
        .filter(|active| has_template_labels(&active.machine, set));

    let mut status = set.status.clone().unwrap_or_default();
    status.replicas = Some(active.total());
    status.fully_labeled_replicas = Some(count(fully_labeled.count()));
    status.ready_replicas = Some(active.ready());
    status.available_replicas = Some(active.available());
    status.deleting_replicas = Some(active.deleting);
    status.observed_generation = set.metadata.generation;
    status.selector = Some(set.spec.selector.to_string());

    let failure = plan.failure.as_ref();
    let invalid = failure.filter(|failure| failure.reason == INVALID_SELECTOR);
    status.failure_reason = invalid.map(|_| INVALID_CONFIGURATION.to_owned());
    status.failure_message = invalid.map(|failure| failure.message.clone());

    let obstacle = match failure.or(plan.delay.as_ref()) {
        Some(wait) => Some(wait.clone()),
        None => scaling(set, active),
    };
    let stall = match failure {
        Some(failure) if failure.is_stalled() => Some(failure.clone()),
        _ => stalled_machine(active),
    };
    let mut reporter = Reporter {
        conditions: &mut status.conditions,
        generation: set.metadata.generation,
        now,
    };
    reporter.ready(obstacle);
    reporter.stalled(stall.as_ref());
    reporter.flag(REPLICA_FAILURE, failure);
    reporter.flag(DELETING, plan.delay.as_ref().filter(|_| is_deleting(set)));
    reporter.paused(observed.is_paused);
    status
}

fn has_template_labels(machine: &Machine, set: &MachineSet) -> bool {
    let labels = &set.spec.template.metadata.labels;
    labels
        .iter()
        .all(|(key, value)| machine.labels().get(key) == Some(value))
}

/// Why the set is not ready, unless it has exactly its replicas and all are available.
fn scaling(set: &MachineSet, active: &ActiveMachines) -> Option<Wait> {
    let replicas = set.spec.replicas();
    let total = active.total();
    let available = active.available();
    let reason = if total < replicas {
        "ScalingUp"
    } else if total > replicas {
        "ScalingDown"
    } else if available < replicas {
        "WaitingForMachines"
    } else {
        return None;
    };
    let message = format!("it wants {replicas} and has {total}, with {available} available");
    Some(Wait::new(reason, message))
}

/// Reports the first Machine that is `Stalled`.
fn stalled_machine(machines: &ActiveMachines) -> Option<Wait> {
    for active in machines.iter() {
        if let Some(status) = &active.machine.status
            && let Some(stall) = status.conditions.get(STALLED)
        {
            let name = active.machine.name_any();
            let message = format!("the Machine {name} ({}): {}", stall.reason, stall.message);
            return Some(Wait::new("MachineStalled", message));
        }
    }
    None
}
