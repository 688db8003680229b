//! Carries out a deployment's plan.

use super::{observe::Observed, plan::Plan};
use crate::{fleet::Fleet, pool::marks};
use kube::ResourceExt;
use slipway_api::{v1beta1::MachineDeployment, well_known::annotation};
use slipway_operator::{EventType, ReconcileError, WriteError, Writer};

/// Returns the deployment as it is afterwards.
pub(super) async fn execute(
    fleet: &Fleet,
    deployment: &MachineDeployment,
    observed: &Observed,
    plan: &Plan,
    writer: &Writer,
) -> Result<MachineDeployment, ReconcileError> {
    if plan.adopts || plan.create.is_some() {
        // Check that the deployment still exists. If a deleted one became a set's owner, the
        // garbage collector would delete that set and its Machines.
        writer
            .require_current(&fleet.deployments, deployment)
            .await?;
    }
    if plan.is_scaled_down {
        let sets: Vec<_> = observed
            .sets
            .iter()
            .map(|owned| (&*owned.set, owned.machines.as_slice()))
            .collect();
        marks::require_seen(&fleet.machines, &deployment.spec.selector, &sets, writer).await?;
    }
    write_sets(fleet, deployment, plan, writer).await?;

    let mut desired = deployment.clone();
    if let Some(revision) = plan.revision {
        let key = annotation::REVISION.to_owned();
        desired.annotations_mut().insert(key, revision.to_string());
    }
    if plan.ends_rollback {
        desired.annotations_mut().remove(annotation::ROLLED_BACK_TO);
    }
    Ok(writer
        .update(&fleet.deployments, deployment, &desired)
        .await?)
}

async fn write_sets(
    fleet: &Fleet,
    deployment: &MachineDeployment,
    plan: &Plan,
    writer: &Writer,
) -> Result<(), WriteError> {
    for (observed, desired) in &plan.updates {
        writer.update(&fleet.sets, observed, desired).await?;
        let from = observed.spec.replicas();
        let to = desired.spec.replicas();
        if from != to {
            let message = format!("scaled {} from {from} to {to}", desired.name_any());
            event(fleet, deployment, "ScalingMachineSet", &message, writer).await;
        }
    }
    if let Some(set) = &plan.create {
        writer.create(&fleet.sets, set).await?;
        let message = format!(
            "created {} with {} replicas",
            set.name_any(),
            set.spec.replicas()
        );
        event(fleet, deployment, "CreatedMachineSet", &message, writer).await;
    }
    for set in &plan.deletes {
        writer.delete(&fleet.sets, set).await?;
    }
    Ok(())
}

async fn event(
    fleet: &Fleet,
    deployment: &MachineDeployment,
    reason: &str,
    message: &str,
    writer: &Writer,
) {
    let deployments = &fleet.deployments;
    writer
        .event(deployments, deployment, EventType::Normal, reason, message)
        .await;
}
