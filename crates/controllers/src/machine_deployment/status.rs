//! Derives a deployment's status.

use super::{
    observe::Observed, plan::Plan, progress::Progress, revisions::matches_template,
    summary::Summary,
};
use crate::{
    metadata::is_deleting,
    protection::PROTECTED,
    report::{Reporter, Wait, count},
};
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::ResourceExt;
use slipway_api::{
    v1beta1::{MachineDeployment, MachineDeploymentStatus},
    well_known::condition::{AVAILABLE, DELETING, REPLICA_FAILURE, STALLED},
};
use slipway_core::Condition;
use slipway_operator::Next;

/// The status, and when to reconcile again if nothing changes.
pub(super) fn derive(
    observed: &Observed,
    plan: &Plan,
    now: Timestamp,
) -> (MachineDeploymentStatus, Next) {
    let deployment = &*observed.deployment;
    let replicas = deployment.spec.replicas();
    let summary = Summary::new(observed);
    let unfinished = why_unfinished(replicas, &summary, plan);
    let progress = Progress::new(observed, &summary, unfinished, now);

    let counts = &summary.counts;
    let mut status = deployment.status.clone().unwrap_or_default();
    status.replicas = Some(counts.total);
    status.updated_replicas = Some(counts.updated);
    status.ready_replicas = Some(counts.ready);
    status.available_replicas = Some(counts.available);
    status.unavailable_replicas = Some((replicas - counts.available).max(0));
    status.deleting_replicas = Some(counts.deleting);
    status.last_progress_time = progress.last_advance.map(Time);
    status.observed_generation = deployment.metadata.generation;
    status.selector = Some(deployment.spec.selector.to_string());

    let failure = plan.failure.clone().or_else(|| set_failure(observed));
    let obstacle = match plan.wait.as_ref().or(failure.as_ref()) {
        Some(wait) => Some(wait.clone()),
        None => unfinished.map(|reason| Wait::new(reason, &*summary.message)),
    };
    let stall = match &plan.failure {
        Some(failure) if failure.is_stalled() => Some(failure.clone()),
        _ => set_stall(observed).or_else(|| progress.overdue()),
    };
    let mut reporter = Reporter {
        conditions: &mut status.conditions,
        generation: deployment.metadata.generation,
        now,
    };
    reporter.flag(
        DELETING,
        plan.wait.as_ref().filter(|_| is_deleting(deployment)),
    );
    reporter.ready(obstacle);
    reporter.set(available_condition(deployment, counts.available));
    reporter.stalled(stall.as_ref());
    reporter.set(progress.condition);
    reporter.flag(REPLICA_FAILURE, failure.as_ref());
    reporter.paused(observed.is_paused);

    let mut next = plan.next.or(progress.deadline);
    for owned in &observed.sets {
        next = next.or(owned.active.next_available);
    }
    (status, next)
}

/// The reason why the deployment does not yet have exactly its replicas, all new and available.
fn why_unfinished(replicas: i32, summary: &Summary, plan: &Plan) -> Option<&'static str> {
    let counts = &summary.counts;
    if is_blocked_by_protection(replicas, summary) {
        Some(PROTECTED)
    } else if counts.updated < counts.total {
        Some("RollingOut")
    } else if counts.total < replicas {
        Some("ScalingUp")
    } else if counts.total > replicas {
        Some("ScalingDown")
    } else if counts.available < replicas {
        Some("WaitingForMachines")
    } else if counts.deleting > 0 {
        Some("WaitingForDeletions")
    } else if plan.create.is_some() {
        Some("RollingOut")
    } else {
        None
    }
}

/// Whether all that is left to do is to delete protected Machines.
fn is_blocked_by_protection(replicas: i32, summary: &Summary) -> bool {
    let counts = &summary.counts;
    let protected = count(summary.protected.len());
    let are_all_old_protected = counts.total - counts.updated <= protected;
    let has_final_size = (replicas..=replicas.max(protected)).contains(&counts.total);
    protected > 0 && are_all_old_protected && has_final_size
}

fn available_condition(deployment: &MachineDeployment, available: i32) -> Condition {
    let replicas = deployment.spec.replicas();
    let minimum = match deployment.spec.strategy.limits(replicas) {
        Some(limits) => limits.min_available,
        None => replicas,
    };
    if available >= minimum {
        Condition::new(AVAILABLE, true, "MinimumReplicasAvailable", "")
    } else {
        let message = format!("{minimum} must be available");
        Condition::new(AVAILABLE, false, "MinimumReplicasUnavailable", message)
    }
}

/// Reports the first set that wants Machines and has the condition `ReplicaFailure`.
fn set_failure(observed: &Observed) -> Option<Wait> {
    for owned in &observed.sets {
        let set = &*owned.set;
        if set.spec.replicas() > 0
            && let Some(status) = &set.status
            && let Some(failure) = status.conditions.get(REPLICA_FAILURE)
        {
            let message = format!("{}: {}", set.name_any(), failure.message);
            return Some(Wait::new("MachineSetFailure", message));
        }
    }
    None
}

/// Reports a current set that is `Stalled`. Old sets do not count, or an edit that fixes the
/// template would be reported as failed because of the broken one.
fn set_stall(observed: &Observed) -> Option<Wait> {
    for owned in &observed.sets {
        let set = &*owned.set;
        if let Some(status) = &set.status
            && let Some(stall) = status.conditions.get(STALLED)
            && stall.observed_generation == set.metadata.generation
            && matches_template(set, &observed.deployment)
        {
            let message = format!("{}: {}", set.name_any(), stall.message);
            return Some(Wait::new("MachineSetStalled", message));
        }
    }
    None
}
