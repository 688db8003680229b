//! Carries out a set's plan.

use super::{
    MachineSets,
    plan::{ON_CREATE, Plan, passed_over, released},
    template::new_machine,
};
use crate::{
    deletion_request, machine::Records, metadata::namespace_of, ownership::controller_of,
    report::listed,
};
use futures::{StreamExt, future::join_all, stream::FuturesUnordered};
use kube::ResourceExt;
use slipway_api::v1beta1::{Machine, MachineSet};
use slipway_operator::{EventType, Key, ReconcileError, WriteError, Writer};
use std::sync::Arc;

/// The most requests that one set has in flight. With fewer, filling a pool takes longer and costs more CPU.
const MAX_BATCH: usize = 16;
/// The most where each is followed by several from the Machine controller. More would only lengthen its queue, and
/// every other client's wait for the server.
const MAX_SERVED_BATCH: usize = 4;
/// More than the writes that take a new Machine to Running.
const RELEASE_ATTEMPTS: usize = 20;

impl MachineSets {
    pub(super) async fn execute(
        &self,
        set: &MachineSet,
        plan: &Plan,
        writer: &Writer,
    ) -> Result<(), ReconcileError> {
        if !plan.transfers.is_empty() {
            // Adopted by a set that was just deleted, a Machine would be collected as garbage, server and all.
            writer.require_current(&self.fleet.sets, set).await?;
            self.update(&plan.transfers, writer).await?;
        }
        self.delete(set, plan, writer).await?;
        // A Machine that refuses its update must not keep the set short.
        let created = self.create(set, plan.creates, writer).await;
        self.update(&plan.updates, writer).await?;
        created
    }

    async fn update(
        &self,
        changes: &[(Arc<Machine>, Machine)],
        writer: &Writer,
    ) -> Result<(), WriteError> {
        for batch in changes.chunks(MAX_BATCH) {
            let updates = batch
                .iter()
                .map(|(observed, desired)| writer.update(&self.fleet.machines, observed, desired));
            join_all(updates)
                .await
                .into_iter()
                .try_for_each(|result| result.map(drop))?;
        }
        Ok(())
    }

    async fn delete(
        &self,
        set: &MachineSet,
        plan: &Plan,
        writer: &Writer,
    ) -> Result<(), WriteError> {
        let machines = &plan.deletes;
        if machines.is_empty() {
            return Ok(());
        }
        // The autoscaler marks a Machine and then scales down. A deployment checks for that mark before it resizes us.
        if controller_of(set).is_none() {
            writer
                .require_fresh(
                    &self.fleet.machines,
                    namespace_of(set),
                    &set.spec.selector.to_string(),
                )
                .await?;
        }
        for batch in machines.chunks(MAX_SERVED_BATCH) {
            let deletions = batch
                .iter()
                .map(|machine| deletion_request::delete(&self.fleet.machines, machine, writer));
            join_all(deletions)
                .await
                .into_iter()
                .collect::<Result<(), _>>()?;
        }
        let mut message = format!(
            "deleted {}",
            listed(machines.iter().map(|machine| machine.name_any()))
        );
        if let Some(note) = passed_over(&plan.roster) {
            message = format!("{message}; {note}");
        }
        writer
            .event(
                &self.fleet.sets,
                set,
                EventType::Normal,
                "DeletedMachines",
                &message,
            )
            .await;
        Ok(())
    }

    async fn create(
        &self,
        set: &MachineSet,
        count: i32,
        writer: &Writer,
    ) -> Result<(), ReconcileError> {
        let Ok(count @ 1..) = usize::try_from(count) else {
            return Ok(());
        };
        let placement = self.inherited_placement(set);
        let mut random = fastrand::Rng::new();
        let mut make = |records: &Option<Records>| {
            let mut machine = new_machine(set, &mut random);
            placement
                .iter()
                .for_each(|placement| placement.record(&mut machine));
            records
                .iter()
                .for_each(|records| records.write_on(&mut machine));
            machine
        };
        let is_selected = |machine: &Machine| set.spec.selector.matches(machine.labels());

        let sent = make(&None);
        let first = writer.create(&self.fleet.machines, &sent).await?;
        if !is_selected(&first) {
            return Ok(self.release_rewritten(set, first, writer).await?);
        }
        // If another webhook has changed it, only each Machine itself can tell what to record.
        let foreseeable = count > 1 && is_as_sent(&first, &sent);
        let records = if foreseeable {
            self.machine_controller.foresee(&first, writer).await?
        } else {
            None
        };

        // After a failure none is begun, and those under way are seen to their end.
        let mut created = vec![first.name_any()];
        let mut failure = None;
        let mut under_way = FuturesUnordered::new();
        let create =
            async |machine: Machine| match writer.create(&self.fleet.machines, &machine).await? {
                machine if is_selected(&machine) => Ok(machine.name_any()),
                // The next plan finds the stray, and says so.
                machine => self
                    .release_rewritten(set, machine, writer)
                    .await
                    .and(Err(WriteError::Outdated)),
            };
        let most = if records.is_some() {
            MAX_SERVED_BATCH
        } else {
            MAX_BATCH
        };
        loop {
            while failure.is_none() && under_way.len() < batch_size(created.len(), count).min(most)
            {
                under_way.push(create(make(&records)));
            }
            match under_way.next().await {
                Some(Ok(name)) => created.push(name),
                Some(Err(error)) => failure = failure.or(Some(error)),
                None => break,
            }
        }
        failure.map_or(Ok(()), Err)?;
        writer
            .event(
                &self.fleet.sets,
                set,
                EventType::Normal,
                "CreatedMachines",
                &format!("created {}", listed(created)),
            )
            .await;
        Ok(())
    }

    /// The Machine's own controller races us to it. A later reconcile could not tell it from any other stray, and
    /// would create the next one, so a conflict is retried here.
    async fn release_rewritten(
        &self,
        set: &MachineSet,
        created: Machine,
        writer: &Writer,
    ) -> Result<(), WriteError> {
        let machines = &self.fleet.machines;
        let key = Key::of(&created);
        let uid = created.uid();
        let mut machine = Arc::new(created);
        for _ in 0..RELEASE_ATTEMPTS {
            match writer
                .update(machines, &machine, &released(&machine, set, ON_CREATE))
                .await
            {
                Err(error) if error.is_outdated() => drop(writer.settle().await),
                result => return result.map(drop),
            }
            let Some(newer) = machines.get(&key).filter(|newer| newer.uid() == uid) else {
                break;
            };
            machine = newer;
        }
        Err(WriteError::Outdated)
    }
}

fn is_as_sent(stored: &Machine, sent: &Machine) -> bool {
    (&stored.spec, stored.labels(), stored.annotations())
        == (&sent.spec, sent.labels(), sent.annotations())
}

/// How many may be under way. It starts at one and doubles, so that a refused template costs one request and not hundreds.
pub(super) fn batch_size(created: usize, wanted: usize) -> usize {
    (created + 1).min(MAX_BATCH).min(wanted - created)
}
