//! The `Progressing` condition: whether a rollout has advanced within `progressDeadlineSeconds`.

use super::{
    observe::Observed,
    summary::{Counts, Summary},
};
use crate::{
    deadline::{plus_seconds, wake_at},
    protection::PROTECTED,
    report::Wait,
};
use jiff::Timestamp;
use slipway_api::{
    v1beta1::{MachineDeployment, MachineDeploymentStatus},
    well_known::condition::PROGRESSING,
};
use slipway_core::Condition;
use slipway_operator::Next;

const OVERDUE: &str = "ProgressDeadlineExceeded";
const COMPLETE: &str = "NewMachineSetAvailable";

pub(super) struct Progress {
    pub(super) condition: Condition,
    /// When the rollout last advanced. `None` while no deadline applies.
    pub(super) last_advance: Option<Timestamp>,
    /// When the deadline passes.
    pub(super) deadline: Next,
}

impl Progress {
    /// `unfinished` is the reason why the deployment is not at its goal, if it is not.
    pub(super) fn new(
        observed: &Observed,
        summary: &Summary,
        unfinished: Option<&str>,
        now: Timestamp,
    ) -> Self {
        let spec = &observed.deployment.spec;
        let has_old_machines = summary.counts.updated < summary.counts.total;
        // A Machine that fails after the rollout is over does not reopen it.
        let stays_complete = was_complete(&observed.deployment) && !has_old_machines;

        if spec.is_paused() || observed.is_paused {
            Self::without_deadline(None, "DeploymentPaused", "")
        } else if unfinished.is_none() || stays_complete {
            Self::without_deadline(Some(true), COMPLETE, "")
        } else if unfinished == Some(PROTECTED) {
            Self::without_deadline(Some(true), PROTECTED, &summary.message)
        } else if spec.strategy.is_on_delete() && has_old_machines {
            Self::without_deadline(Some(true), "WaitingForDeletion", &summary.message)
        } else {
            Self::under_way(&observed.deployment, summary, now)
        }
    }

    /// Why the deployment is `Stalled`, if it has missed its deadline.
    pub(super) fn overdue(&self) -> Option<Wait> {
        let is_overdue = self.condition.reason == OVERDUE;
        is_overdue.then(|| Wait::new(OVERDUE, &*self.condition.message))
    }

    fn without_deadline(status: Option<bool>, reason: &str, message: &str) -> Self {
        Self {
            condition: Condition::new(PROGRESSING, status, reason, message),
            last_advance: None,
            deadline: Next::ON_CHANGE,
        }
    }

    fn under_way(deployment: &MachineDeployment, summary: &Summary, now: Timestamp) -> Self {
        let last_advance = earlier_advance(deployment, &summary.counts).unwrap_or(now);
        let mut progress = Self {
            condition: Condition::new(PROGRESSING, true, "MachineSetUpdated", &*summary.message),
            last_advance: Some(last_advance),
            deadline: Next::ON_CHANGE,
        };

        let seconds = deployment.spec.progress_deadline_seconds();
        if seconds <= 0 {
            return progress;
        }
        let deadline = plus_seconds(last_advance, seconds);
        if deadline > now {
            progress.deadline = wake_at(deadline, now);
        } else {
            let message = format!("no progress for {seconds} s: {}", summary.message);
            progress.condition = Condition::new(PROGRESSING, false, OVERDUE, message);
        }
        progress
    }
}

/// The stored status, unless the spec has changed since it was written.
fn previous_status(deployment: &MachineDeployment) -> Option<&MachineDeploymentStatus> {
    let status = deployment.status.as_ref()?;
    (status.observed_generation == deployment.metadata.generation).then_some(status)
}

fn was_complete(deployment: &MachineDeployment) -> bool {
    previous_status(deployment)
        .and_then(|status| status.conditions.get(PROGRESSING))
        .is_some_and(|progressing| progressing.reason == COMPLETE)
}

/// The recorded time of the last advance. `None` if the spec has changed or the rollout has
/// advanced since, either of which restarts the deadline.
fn earlier_advance(deployment: &MachineDeployment, counts: &Counts) -> Option<Timestamp> {
    let previous = previous_status(deployment)?;
    if has_advanced(previous, counts) {
        return None;
    }
    previous.last_progress_time.as_ref().map(|time| time.0)
}

fn has_advanced(previous: &MachineDeploymentStatus, now: &Counts) -> bool {
    let before = Counts {
        total: previous.replicas.unwrap_or(0),
        updated: previous.updated_replicas.unwrap_or(0),
        ready: previous.ready_replicas.unwrap_or(0),
        available: previous.available_replicas.unwrap_or(0),
        deleting: previous.deleting_replicas.unwrap_or(0),
    };
    now.updated > before.updated
        || now.ready > before.ready
        || now.available > before.available
        || outgoing(now) < outgoing(&before)
}

/// How many Machines have yet to go: the old ones, and those that are being deleted.
fn outgoing(counts: &Counts) -> i32 {
    counts.total - counts.updated + counts.deleting
}
