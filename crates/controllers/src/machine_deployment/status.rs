//! What a deployment's status says, and whether its rollout is overdue.

use super::{
    members,
    plan::{Observed, Plan},
    revisions::{current_set, is_of_template},
};
use crate::{
    deadline::{plus_seconds, wake_at},
    metadata::{is_deleting, uid_of},
    protection::{PROTECTED, is_protected},
    report::{Reporter, Wait, count, listed},
    standing::Roster,
};
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::ResourceExt;
use slipway_api::{
    v1beta1::{MachineDeployment, MachineDeploymentStatus},
    well_known::{
        annotation::PROTECT,
        condition::{AVAILABLE, DELETING, PROGRESSING, REPLICA_FAILURE, STALLED},
    },
};
use slipway_core::Condition;
use slipway_operator::Next;

const OVERDUE: &str = "ProgressDeadlineExceeded";
const COMPLETE: &str = "NewMachineSetAvailable";

#[derive(Clone, Copy, Default)]
struct Counts {
    total: i32,
    updated: i32,
    ready: i32,
    available: i32,
    deleting: i32,
}

/// The status, and when it will change though nothing else does.
pub(super) fn derive(
    observed: &Observed,
    plan: &Plan,
    now: Timestamp,
) -> (MachineDeploymentStatus, Next) {
    let deployment = &*observed.deployment;
    let spec = &deployment.spec;
    let replicas = deployment.spec.replicas();
    let generation = deployment.metadata.generation;
    let (counts, next) = count_machines(observed, now);
    let mut summary = format!(
        "{} of {replicas} Machines are up to date, and {} available",
        counts.updated, counts.available
    );
    summary += &members::describe(observed, now);
    let protected = passed_over(observed, now);
    if !protected.is_empty() {
        summary = format!(
            "{summary}; it passes over {}, for the annotation {PROTECT}",
            listed(&protected)
        );
    }
    // All that is left to do is to delete them.
    let is_held_by_protection = !protected.is_empty()
        && counts.total - counts.updated <= count(protected.len())
        && (replicas..=replicas.max(count(protected.len()))).contains(&counts.total);
    let obstacle = plan.failure.clone().or_else(|| set_failure(observed));

    let mut status = deployment.status.clone().unwrap_or_default();
    let unfinished = match counts {
        _ if is_held_by_protection => Some(PROTECTED),
        Counts { total, updated, .. } if updated < total => Some("RollingOut"),
        Counts { total, .. } if total != replicas => Some(if total < replicas {
            "ScalingUp"
        } else {
            "ScalingDown"
        }),
        Counts { available, .. } if available < replicas => Some("WaitingForMachines"),
        Counts { deleting: 1.., .. } => Some("WaitingForDeletions"),
        _ => plan.create.is_some().then_some("RollingOut"),
    };
    let (progressing, deadline) =
        progress(observed, &mut status, counts, unfinished, &summary, now);

    status.replicas = Some(counts.total);
    status.updated_replicas = Some(counts.updated);
    status.ready_replicas = Some(counts.ready);
    status.available_replicas = Some(counts.available);
    status.unavailable_replicas = Some((replicas - counts.available).max(0));
    status.deleting_replicas = Some(counts.deleting);
    status.observed_generation = generation;
    status.selector = Some(spec.selector.to_string());

    let mut reporter = Reporter {
        conditions: &mut status.conditions,
        generation,
        now,
    };
    reporter.flag(
        DELETING,
        plan.wait.as_ref().filter(|_| is_deleting(deployment)),
    );
    reporter.ready(
        plan.wait
            .clone()
            .or(obstacle.clone())
            .or(unfinished.map(|reason| Wait::new(reason, summary))),
    );
    let minimum = spec
        .strategy
        .limits(replicas)
        .map_or(replicas, |limits| limits.min_available);
    reporter.set(match counts.available >= minimum {
        true => Condition::new(AVAILABLE, true, "MinimumReplicasAvailable", ""),
        false => Condition::new(
            AVAILABLE,
            false,
            "MinimumReplicasUnavailable",
            format!("{minimum} must be available"),
        ),
    });
    let overdue =
        (progressing.reason == OVERDUE).then(|| Wait::new(OVERDUE, &*progressing.message));
    reporter.stalled(
        plan.failure
            .clone()
            .filter(Wait::is_stalled)
            .or_else(|| set_stall(observed))
            .or(overdue)
            .as_ref(),
    );
    reporter.set(progressing);
    reporter.flag(REPLICA_FAILURE, obstacle.as_ref());
    reporter.paused(observed.is_paused);
    (status, next.or(deadline).or(plan.next))
}

fn count_machines(observed: &Observed, now: Timestamp) -> (Counts, Next) {
    let sets: Vec<_> = observed.sets.iter().map(|(set, _)| set.clone()).collect();
    let current = current_set(&observed.deployment, &sets).map(|set| uid_of(&**set));
    let mut counts = Counts::default();
    let mut next = Next::ON_CHANGE;
    for (set, machines) in &observed.sets {
        let roster = Roster::new(set, machines, now);
        counts.total += roster.total();
        counts.updated += if current == Some(uid_of(&**set)) {
            roster.total()
        } else {
            0
        };
        counts.ready += roster.ready();
        counts.available += roster.available();
        counts.deleting += roster.deleting;
        next = next.or(roster.next);
    }
    (counts, next)
}

/// The protected Machines that would otherwise go: those of old sets, and any that the current set has too many.
fn passed_over(observed: &Observed, now: Timestamp) -> Vec<String> {
    let mut names = Vec::new();
    for (set, machines) in &observed.sets {
        if !machines.iter().any(|machine| is_protected(&**machine)) {
            continue;
        }
        let roster = Roster::new(set, machines, now);
        let is_current =
            !is_deleting(&**set) && is_of_template(set, &observed.deployment.spec.template);
        if !is_current || count(roster.protected().count()) > observed.deployment.spec.replicas() {
            names.extend(roster.protected().map(|member| member.machine.name_any()));
        }
    }
    names
}

fn set_failure(observed: &Observed) -> Option<Wait> {
    observed
        .sets
        .iter()
        .filter(|(set, _)| set.spec.replicas() > 0)
        .find_map(|(set, _)| {
            let failure = set.status.as_ref()?.conditions.get(REPLICA_FAILURE)?;
            Some(Wait::new(
                "MachineSetFailure",
                format!("{}: {}", set.name_any(), failure.message),
            ))
        })
}

/// Only the current set counts, so that an edit which mends the template is not failed for the old one.
fn set_stall(observed: &Observed) -> Option<Wait> {
    let template = &observed.deployment.spec.template;
    observed
        .sets
        .iter()
        .filter(|(set, _)| is_of_template(set, template) && !is_deleting(&**set))
        .find_map(|(set, _)| {
            let stall = set.status.as_ref()?.conditions.get(STALLED)?;
            let is_current = stall.observed_generation == set.metadata.generation;
            is_current.then(|| {
                Wait::new(
                    "MachineSetStalled",
                    format!("{}: {}", set.name_any(), stall.message),
                )
            })
        })
}

/// The `Progressing` condition and its deadline. It reads the previous counts from `status`, and keeps its clock there.
fn progress(
    observed: &Observed,
    status: &mut MachineDeploymentStatus,
    counts: Counts,
    unfinished: Option<&str>,
    summary: &str,
    now: Timestamp,
) -> (Condition, Next) {
    let MachineDeployment { metadata, spec, .. } = &*observed.deployment;
    let progressing = |holds: Option<bool>, reason, message: &str| {
        Condition::new(PROGRESSING, holds, reason, message)
    };
    let is_same_spec = status.observed_generation == metadata.generation;
    let clock = status
        .last_progress_time
        .take()
        .filter(|_| is_same_spec && !has_advanced(status, counts));
    // A Machine that fails after the rollout is over does not reopen it.
    let was_complete = is_same_spec
        && status
            .conditions
            .get(PROGRESSING)
            .is_some_and(|last| last.reason == COMPLETE);

    if spec.is_paused() || observed.is_paused {
        return (progressing(None, "DeploymentPaused", ""), Next::ON_CHANGE);
    } else if unfinished.is_none() || (was_complete && counts.updated == counts.total) {
        return (progressing(Some(true), COMPLETE, ""), Next::ON_CHANGE);
    } else if unfinished == Some(PROTECTED) {
        return (progressing(Some(true), PROTECTED, summary), Next::ON_CHANGE);
    } else if spec.strategy.is_on_delete() && counts.updated < counts.total {
        return (
            progressing(Some(true), "WaitingForDeletion", summary),
            Next::ON_CHANGE,
        );
    }
    let since = clock.map_or(now, |time| time.0);
    status.last_progress_time = Some(Time(since));
    match spec.progress_deadline_seconds() {
        ..=0 => (
            progressing(Some(true), "MachineSetUpdated", summary),
            Next::ON_CHANGE,
        ),
        seconds if plus_seconds(since, seconds) > now => (
            progressing(Some(true), "MachineSetUpdated", summary),
            wake_at(plus_seconds(since, seconds), now),
        ),
        seconds => {
            let message = format!("no progress for {seconds} s: {summary}");
            (progressing(Some(false), OVERDUE, &message), Next::ON_CHANGE)
        }
    }
}

fn has_advanced(before: &MachineDeploymentStatus, now: Counts) -> bool {
    let was = |count: Option<i32>| count.unwrap_or(0);
    let were_outgoing =
        was(before.replicas) - was(before.updated_replicas) + was(before.deleting_replicas);
    now.updated > was(before.updated_replicas)
        || now.ready > was(before.ready_replicas)
        || now.available > was(before.available_replicas)
        || now.total - now.updated + now.deleting < were_outgoing
}
