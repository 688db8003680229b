//! The MachineDeployment controller, which keeps one set for each revision of the template.
//!
//! It sizes those sets so that the newest takes over within `maxSurge` and `maxUnavailable`. The
//! set controller then creates and deletes the Machines. [`sizing`] has the rules of a rollout.

mod execute;
pub(crate) mod observe;
mod pinning;
pub(crate) mod plan;
mod planned_set;
mod progress;
pub(crate) mod revisions;
mod sizing;
mod status;
mod summary;
mod template;
mod triggers;

#[cfg(test)]
mod tests;

use crate::{
    ancestors::Ancestors,
    fleet::Fleet,
    metadata::is_deleting,
    placement::Placement,
    pool::{autoscaler::is_autoscaled, records, teardown},
    priority::is_small_change,
    providers::{Described, Descriptions},
    report::{Wait, is_outdated},
    settings::Settings,
    skew::Skew,
};
use execute::execute;
use jiff::Timestamp;
use observe::{Observed, observe};
use plan::Plan;
use slipway_api::v1beta1::{MachineDeployment, MachineDeploymentStatus};
use slipway_operator::{
    Context, Controller, Next, Queue, ReconcileError, WriteError, Writer, describe,
};
use std::{sync::Arc, time::Duration};

pub(crate) struct MachineDeployments {
    fleet: Fleet,
    skew: Skew,
    descriptions: Descriptions,
}

impl Controller for MachineDeployments {
    type Object = MachineDeployment;
    const REVISITS_OWN_WRITES: bool = false;

    async fn reconcile(
        &self,
        deployment: Arc<MachineDeployment>,
        writer: &Writer,
    ) -> Result<Next, ReconcileError> {
        if is_deleting(&*deployment) {
            return self.tear_down(deployment, writer).await;
        }

        let now = Timestamp::now();
        let observed = observe(&self.fleet, &self.skew, deployment.clone(), now);
        let mut plan = plan::plan(&observed, now);
        let described = if is_autoscaled(&*deployment) {
            self.descriptions
                .of(&*deployment, &deployment.spec.template)
        } else {
            Described::default()
        };
        let recorded = self
            .write_records(&observed, &plan, &described, writer)
            .await?;
        let result = execute(&self.fleet, &recorded, &observed, &plan, writer).await;

        let latest = match &result {
            Ok(written) => written,
            Err(error) if is_outdated(error) => return result.map(|_| Next::ON_CHANGE),
            Err(error) => {
                plan.failure = Some(Wait::new("RequestFailed", describe(&**error)));
                &*recorded
            }
        };
        let (status, next) = status::derive(&observed, &plan, now);
        // Free the decoded Machines before waiting for the server.
        drop(observed);
        self.write_status(latest, status, writer).await?;

        // Our own writes do not queue the deployment again, but two of them need another plan:
        // admission has added defaults to the spec, or the sets have a new placement to copy.
        let has_changed = latest.metadata.generation != deployment.metadata.generation
            || Placement::of(latest) != Placement::of(&*deployment);
        result?;
        if has_changed {
            return Ok(Next::after(Duration::ZERO));
        }
        Ok(next.or(described.next))
    }

    fn watch(&self, queue: &Queue) {
        triggers::watch(&self.fleet, queue);
        self.descriptions.follow(&self.fleet.deployments, queue);
    }

    fn is_bulk(&self, deployment: &MachineDeployment) -> bool {
        let status = deployment.status.as_ref();
        let Some(updated) = status.and_then(|status| status.updated_replicas) else {
            return false;
        };
        !is_small_change(deployment.spec.replicas().saturating_sub(updated))
    }
}

impl MachineDeployments {
    pub(crate) fn new(context: &Context, settings: Settings) -> Self {
        Self {
            fleet: Fleet::new(context),
            descriptions: Descriptions::new(context, &settings),
            skew: Skew::new(context, settings),
        }
    }

    async fn tear_down(
        &self,
        deployment: Arc<MachineDeployment>,
        writer: &Writer,
    ) -> Result<Next, ReconcileError> {
        let deployments = &self.fleet.deployments;
        let sets = &self.fleet.sets;
        let ancestors = Ancestors::of_deployment(sets.client(), &deployment).await?;
        let wait = teardown::advance(deployments, &deployment, sets, &ancestors, writer).await?;
        if wait.is_none() {
            return Ok(Next::ON_CHANGE);
        }

        let now = Timestamp::now();
        let observed = observe(&self.fleet, &self.skew, deployment.clone(), now);
        let plan = Plan {
            wait,
            ..Plan::default()
        };
        let (status, _) = status::derive(&observed, &plan, now);
        self.write_status(&deployment, status, writer).await?;
        Ok(Next::ON_CHANGE)
    }

    /// Returns the deployment as it is afterwards.
    async fn write_records(
        &self,
        observed: &Observed,
        plan: &Plan,
        described: &Described,
        writer: &Writer,
    ) -> Result<Arc<MachineDeployment>, WriteError> {
        let fleet = &self.fleet;
        let deployment = &observed.deployment;
        let template = &deployment.spec.template;
        let placement = fleet.placement_to_record(&**deployment, template, &observed.set_objects());
        let is_waiting = plan.wait.is_some() || observed.is_paused;
        records::write(
            &fleet.deployments,
            deployment,
            is_waiting,
            placement.as_ref(),
            described,
            writer,
        )
        .await
    }

    async fn write_status(
        &self,
        deployment: &MachineDeployment,
        status: MachineDeploymentStatus,
        writer: &Writer,
    ) -> Result<(), WriteError> {
        let mut desired = deployment.clone();
        desired.status = Some(status);
        writer
            .update_status(&self.fleet.deployments, deployment, &desired)
            .await?;
        Ok(())
    }
}
