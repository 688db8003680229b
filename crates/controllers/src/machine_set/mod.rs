//! The MachineSet controller, which keeps as many Machines as the set asks for.
//!
//! It only creates, updates and deletes Machine objects. The Machine controller then builds and
//! destroys their servers. [`crate::delete_priority`] says which Machine is deleted first.

mod create_limit;
mod execute;
pub(crate) mod observe;
pub(crate) mod plan;
mod release;
mod status;
pub(crate) mod template;
mod triggers;

#[cfg(test)]
mod tests;

use crate::{
    ancestors::Ancestors,
    fleet::Fleet,
    metadata::is_deleting,
    ownership::controller_of,
    placement::Placement,
    pool::{records, teardown},
    priority::is_small_change,
    providers::Descriptions,
    report::{Wait, is_outdated},
    settings::Settings,
    skew::Skew,
};
use execute::execute;
use jiff::Timestamp;
use observe::{Observed, missing_replicas, observe};
use plan::Plan;
use slipway_api::v1beta1::{MachineSet, MachineSetStatus};
use slipway_operator::{
    Context, Controller, Next, Queue, ReconcileError, WriteError, Writer, describe,
};
use std::{slice, sync::Arc, time::Duration};

pub(crate) struct MachineSets {
    fleet: Fleet,
    skew: Skew,
    descriptions: Descriptions,
}

impl Controller for MachineSets {
    type Object = MachineSet;
    const REVISITS_OWN_WRITES: bool = false;

    async fn reconcile(
        &self,
        set: Arc<MachineSet>,
        writer: &Writer,
    ) -> Result<Next, ReconcileError> {
        if is_deleting(&*set) {
            return self.tear_down(set, writer).await;
        }

        let now = Timestamp::now();
        let mut observed = observe(&self.fleet, &self.skew, &self.descriptions, set);
        let mut plan = plan::plan(&observed, now);
        let set = self.write_records(&observed, &plan, writer).await?;
        let result = execute(&self.fleet, &set, &observed, &plan, writer).await;

        match &result {
            Err(error) if is_outdated(error) => return result.map(|()| Next::ON_CHANGE),
            Err(error) => plan.failure = Some(Wait::new("RequestFailed", describe(&**error))),
            // Observe again, so that this status write already counts the new Machines.
            Ok(()) if plan.creates > 0 => {
                writer.settle().await;
                observed = observe(&self.fleet, &self.skew, &self.descriptions, set.clone());
                plan = plan::plan(&observed, now);
                if plan.creates > 0 {
                    plan.next = Next::after(Duration::ZERO);
                }
            }
            Ok(()) => {}
        }

        let status = status::derive(&observed, &plan, now);
        let next = plan.requeue().or(observed.described.next);
        // Free the decoded Machines before waiting for the server.
        drop(observed);
        drop(plan);
        self.write_status(&set, status, writer).await?;
        result?;
        Ok(next)
    }

    fn watch(&self, queue: &Queue) {
        triggers::watch(&self.fleet, queue);
        self.descriptions.follow(&self.fleet.sets, queue);
    }

    /// A deployment's sets are reconciled one at a time. Otherwise two of them could each create
    /// the last Machine that `maxSurge` allows.
    fn group(&self, set: &MachineSet) -> Option<String> {
        controller_of(set).map(|owner| owner.uid.clone())
    }

    fn is_bulk(&self, set: &MachineSet) -> bool {
        !is_small_change(missing_replicas(&self.fleet, set))
    }
}

impl MachineSets {
    pub(crate) fn new(context: &Context, settings: Settings) -> Self {
        Self {
            fleet: Fleet::new(context),
            descriptions: Descriptions::new(context, &settings),
            skew: Skew::new(context, settings),
        }
    }

    async fn tear_down(
        &self,
        set: Arc<MachineSet>,
        writer: &Writer,
    ) -> Result<Next, ReconcileError> {
        let fleet = &self.fleet;
        let ancestors = Ancestors::of_set(fleet.sets.client(), &set).await?;
        let wait =
            teardown::advance(&fleet.sets, &set, &fleet.machines, &ancestors, writer).await?;
        if wait.is_none() {
            return Ok(Next::ON_CHANGE);
        }

        let now = Timestamp::now();
        let observed = observe(fleet, &self.skew, &self.descriptions, set.clone());
        let mut plan = plan::plan(&observed, now);
        plan.delay = wait;
        let status = status::derive(&observed, &plan, now);
        self.write_status(&set, status, writer).await?;
        Ok(Next::ON_CHANGE)
    }

    /// Returns the set as it is afterwards.
    async fn write_records(
        &self,
        observed: &Observed,
        plan: &Plan,
        writer: &Writer,
    ) -> Result<Arc<MachineSet>, WriteError> {
        let fleet = &self.fleet;
        let set = &observed.set;
        let placement = if controller_of(&**set).is_some() {
            // Its deployment has written the placement, so it is left as it is.
            Placement::of(&**set)
        } else {
            fleet.placement_to_record(&**set, &set.spec.template, slice::from_ref(set))
        };
        let is_waiting = plan.is_restoring || observed.is_paused;
        records::write(
            &fleet.sets,
            set,
            is_waiting,
            placement.as_ref(),
            &observed.described,
            writer,
        )
        .await
    }

    async fn write_status(
        &self,
        set: &MachineSet,
        status: MachineSetStatus,
        writer: &Writer,
    ) -> Result<(), WriteError> {
        let mut desired = set.clone();
        desired.status = Some(status);
        writer
            .update_status(&self.fleet.sets, set, &desired)
            .await?;
        Ok(())
    }
}
