//! How far a rollout has come.

use super::error::Error;
use kube::ResourceExt;
use slipway_api::{
    v1beta1::{MachineDeployment, MachineDeploymentStatus},
    well_known::{annotation, condition},
};
use slipway_controllers::inspect;
use slipway_core::Condition;

/// The state of a rollout that has not failed.
#[derive(Debug, PartialEq)]
pub enum Progress {
    /// The rollout is under way. The text says what it waits for.
    Waiting(String),
    /// Every Machine is up to date and available, and the old ones are gone.
    Done,
}

/// How far the rollout has come.
///
/// It fails if the rollout is past its progress deadline, or if `revision` is not 0 and another
/// revision is rolling out.
pub fn progress(deployment: &MachineDeployment, revision: u64) -> Result<Progress, Error> {
    let Some(status) = current_status(deployment) else {
        let step = "the latest spec has not been observed yet";
        return Ok(Progress::Waiting(step.to_owned()));
    };

    let running = deployment.annotations().get(annotation::REVISION);
    let running = running.and_then(|number| number.parse().ok()).unwrap_or(0);
    if revision != 0 && revision != running {
        return Err(Error::OtherRevision {
            desired: revision,
            running,
        });
    }
    if let Some(exceeded) = deadline_exceeded(deployment) {
        return Err(Error::DeadlineExceeded(exceeded.message.clone()));
    }

    let Some(step) = remaining_step(deployment, status) else {
        return Ok(Progress::Done);
    };
    Ok(Progress::Waiting(
        match explanation(deployment, status, &step) {
            Some(explanation) => format!("{step} ({explanation})"),
            None => step,
        },
    ))
}

/// The `Progressing` condition, if it says that the rollout of the current spec is past its
/// deadline.
pub(crate) fn deadline_exceeded(deployment: &MachineDeployment) -> Option<&Condition> {
    let progressing = current_status(deployment)?
        .conditions
        .get(condition::PROGRESSING)?;
    (progressing.reason == "ProgressDeadlineExceeded").then_some(progressing)
}

/// The status, unless it is about an earlier generation.
fn current_status(deployment: &MachineDeployment) -> Option<&MachineDeploymentStatus> {
    let status = deployment.status.as_ref()?;
    (status.observed_generation >= deployment.metadata.generation).then_some(status)
}

/// What the rollout waits for. `None` if it is done.
fn remaining_step(
    deployment: &MachineDeployment,
    status: &MachineDeploymentStatus,
) -> Option<String> {
    if deployment.metadata.deletion_timestamp.is_some() {
        return Some("it is being deleted".to_owned());
    }
    let ready = status.conditions.get(condition::READY);
    if let Some(ready) = ready
        && inspect::is_rollout_blocked(ready)
    {
        return Some(ready.message.clone());
    }

    let desired = deployment.spec.replicas();
    let total = count(status.replicas);
    let updated = count(status.updated_replicas);
    let available = count(status.available_replicas);
    let deleting = count(status.deleting_replicas);
    if updated < desired {
        Some(format!(
            "{updated} out of {desired} new Machines have been updated"
        ))
    } else if total > updated {
        Some(format!(
            "{} old Machines are pending termination",
            total - updated
        ))
    } else if available < updated {
        Some(format!(
            "{available} of {updated} updated Machines are available"
        ))
    } else if deleting > 0 {
        Some(format!("{deleting} old Machines are pending termination"))
    } else {
        ready
            .filter(|ready| !ready.is_true())
            .map(|ready| ready.message.clone())
    }
}

/// Why the step is not done yet, if there is more to say than the step does.
fn explanation<'a>(
    deployment: &MachineDeployment,
    status: &'a MachineDeploymentStatus,
    step: &str,
) -> Option<&'a str> {
    for type_ in [condition::REPLICA_FAILURE, condition::PAUSED] {
        if let Some(cause) = status.conditions.get(type_)
            && cause.is_true()
        {
            return Some(&cause.message);
        }
    }
    if deployment.spec.is_paused() {
        return Some("the rollout is paused");
    }
    let has_old_machines = count(status.replicas) > count(status.updated_replicas);
    if deployment.spec.strategy.is_on_delete() && has_old_machines {
        return Some("OnDelete replaces only the Machines that you delete");
    }

    let details = inspect::rollout_details(status.conditions.get(condition::READY)?)?;
    (!step.contains(details)).then_some(details)
}

/// A count from the status. No webhook checks a status, so a count may be negative.
fn count(replicas: Option<i32>) -> i32 {
    replicas.unwrap_or(0).max(0)
}
