//! How far a rollout has come.

use super::Error;
use crate::{metadata::is_deleting, pool::restore::WAITING_FOR_RESTORE, protection::PROTECTED};
use kube::ResourceExt;
use slipway_api::{
    v1beta1::MachineDeployment,
    well_known::{annotation, condition},
};
use slipway_core::Condition;

/// The state of a rollout that has not failed.
#[derive(Debug, PartialEq)]
pub enum Progress {
    /// It waits for this.
    Waiting(String),
    /// Every Machine is up to date and available, and the old ones are gone.
    Done,
}

/// How far the rollout has come. With a `revision` other than 0, it is an error if another one is rolling out.
pub fn progress(deployment: &MachineDeployment, revision: u64) -> Result<Progress, Error> {
    let status = deployment
        .status
        .as_ref()
        .filter(|it| it.observed_generation >= deployment.metadata.generation);
    let Some(status) = status else {
        return Ok(Progress::Waiting(
            "the latest spec has not been observed yet".to_owned(),
        ));
    };
    let running = deployment
        .annotations()
        .get(annotation::REVISION)
        .and_then(|it| it.parse().ok())
        .unwrap_or(0);
    if revision != 0 && revision != running {
        return Err(Error::OtherRevision {
            desired: revision,
            running,
        });
    }
    if let Some(overdue) = overdue(deployment) {
        return Err(Error::DeadlineExceeded(overdue.message.clone()));
    }

    let desired = deployment.spec.replicas();
    let [total, updated, available, deleting] = [
        status.replicas,
        status.updated_replicas,
        status.available_replicas,
        status.deleting_replicas,
    ]
    .map(|count| count.unwrap_or(0).max(0));
    let step = match status.conditions.get(condition::READY) {
        _ if is_deleting(deployment) => "it is being deleted".to_owned(),
        Some(ready) if [PROTECTED, WAITING_FOR_RESTORE].contains(&ready.reason.as_str()) => {
            ready.message.clone()
        }
        _ if updated < desired => {
            format!("{updated} out of {desired} new Machines have been updated")
        }
        _ if total > updated => format!("{} old Machines are pending termination", total - updated),
        _ if available < updated => {
            format!("{available} of {updated} updated Machines are available")
        }
        _ if deleting > 0 => format!("{deleting} old Machines are pending termination"),
        Some(ready) if !ready.is_true() => ready.message.clone(),
        _ => return Ok(Progress::Done),
    };
    let holding =
        [condition::REPLICA_FAILURE, condition::PAUSED].map(|type_| status.conditions.get(type_));
    Ok(Progress::Waiting(
        match holding.into_iter().flatten().find(|it| it.is_true()) {
            Some(cause) => format!("{step} ({})", cause.message),
            None if deployment.spec.is_paused() => format!("{step} (the rollout is paused)"),
            None if deployment.spec.strategy.is_on_delete() && total > updated => {
                format!("{step} (OnDelete replaces only the Machines that you delete)")
            }
            // After its counts, the condition names the old and the new Machines, and the one that is awaited.
            None => match status
                .conditions
                .get(condition::READY)
                .and_then(|ready| ready.message.split_once("; "))
            {
                Some((_, names)) if !step.contains(names) => format!("{step} ({names})"),
                _ => step,
            },
        },
    ))
}

/// The condition that says so, if the rollout of the present spec is past its deadline.
pub(crate) fn overdue(deployment: &MachineDeployment) -> Option<&Condition> {
    let status = deployment
        .status
        .as_ref()
        .filter(|it| it.observed_generation >= deployment.metadata.generation)?;
    status
        .conditions
        .get(condition::PROGRESSING)
        .filter(|it| it.reason == "ProgressDeadlineExceeded")
}
