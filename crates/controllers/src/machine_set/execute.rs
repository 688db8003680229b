//! Carries out a set's plan.

use super::{
    observe::Observed,
    plan::{Plan, describe_protected},
    release::{Release, released},
    template::new_machine,
};
use crate::{
    deletion_request,
    fleet::Fleet,
    placement::Placement,
    pool::{marks, teardown::DELETE_BATCH},
    report::listed,
};
use futures::future::join_all;
use kube::ResourceExt;
use slipway_api::v1beta1::{Machine, MachineSet};
use slipway_operator::{EventType, Key, ReconcileError, WriteError, Writer};
use std::sync::Arc;

/// The most creations or updates that one set has in flight.
const MAX_BATCH: usize = 16;
/// How often a release may conflict. This is more than the writes that take a Machine to Running.
const RELEASE_ATTEMPTS: usize = 20;

pub(super) async fn execute(
    fleet: &Fleet,
    set: &MachineSet,
    observed: &Observed,
    plan: &Plan,
    writer: &Writer,
) -> Result<(), ReconcileError> {
    let executor = Executor { fleet, set, writer };
    if !plan.owner_changes.is_empty() {
        // Check that the set still exists. If a deleted set adopted a Machine, the garbage
        // collector would delete that Machine.
        writer.require_current(&fleet.sets, set).await?;
        executor.update(&plan.owner_changes).await?;
    }
    executor.delete(observed, plan).await?;

    // Creating goes first, so that a Machine whose update is refused cannot keep the set short. A
    // failure to create does not stop the updates either.
    let created = executor.create(plan.creates, &plan.zones).await;
    executor.update(&plan.updates).await?;
    Ok(created?)
}

struct Executor<'a> {
    fleet: &'a Fleet,
    set: &'a MachineSet,
    writer: &'a Writer,
}

impl Executor<'_> {
    async fn update(&self, changes: &[(Arc<Machine>, Machine)]) -> Result<(), WriteError> {
        let cache = &self.fleet.machines;
        for batch in changes.chunks(MAX_BATCH) {
            let updates = batch
                .iter()
                .map(|(observed, desired)| self.writer.update(cache, observed, desired));
            for result in join_all(updates).await {
                result?;
            }
        }
        Ok(())
    }

    async fn delete(&self, observed: &Observed, plan: &Plan) -> Result<(), WriteError> {
        if plan.deletes.is_empty() {
            return Ok(());
        }
        let cache = &self.fleet.machines;

        // A deployment makes this check itself, before it resizes its sets.
        if observed.owner.is_none() {
            let sets = [(self.set, observed.machines.as_slice())];
            marks::require_seen(cache, &self.set.spec.selector, &sets, self.writer).await?;
        }

        for batch in plan.deletes.chunks(DELETE_BATCH) {
            let deletions = batch
                .iter()
                .map(|machine| deletion_request::delete(cache, machine, self.writer));
            for result in join_all(deletions).await {
                result?;
            }
        }

        let names = listed(plan.deletes.iter().map(|machine| machine.name_any()));
        let message = match describe_protected(&plan.active) {
            Some(protected) => format!("deleted {names}; {protected}"),
            None => format!("deleted {names}"),
        };
        self.event("DeletedMachines", &message).await;
        Ok(())
    }

    async fn create(&self, count: i32, zones: &[String]) -> Result<(), WriteError> {
        let count = usize::try_from(count).unwrap_or(0);
        if count == 0 {
            return Ok(());
        }
        // A pool without a Cluster label puts new Machines where its others are, even if another
        // Cluster has been created in the namespace since.
        let siblings = self.fleet.sibling_sets(self.set);
        let placement =
            self.fleet
                .placement_to_record(self.set, &self.set.spec.template, &siblings);

        let mut names = Vec::new();
        while names.len() < count {
            let size = batch_size(names.len(), count);
            let creations = (names.len()..names.len() + size)
                .map(|index| self.create_one(placement.as_ref(), zones.get(index)));
            let mut is_any_released = false;
            for result in join_all(creations).await {
                match result? {
                    Some(name) => names.push(name),
                    None => is_any_released = true,
                }
            }
            if is_any_released {
                // The next plan finds the released Machine, and reports it in the status.
                return Ok(());
            }
        }
        self.event("CreatedMachines", &format!("created {}", listed(names)))
            .await;
        Ok(())
    }

    /// Returns the new Machine's name, or `None` if it had to be released because a webhook changed
    /// its labels.
    async fn create_one(
        &self,
        placement: Option<&Placement>,
        zone: Option<&String>,
    ) -> Result<Option<String>, WriteError> {
        let mut machine = new_machine(self.set, &mut fastrand::Rng::new());
        if let Some(placement) = placement {
            placement.record(&mut machine);
        }
        if let Some(zone) = zone {
            machine.spec.failure_domain = Some(zone.clone());
        }

        let created = self.writer.create(&self.fleet.machines, &machine).await?;
        if self.set.spec.selector.matches(created.labels()) {
            return Ok(Some(created.name_any()));
        }
        self.release_on_create(created).await?;
        Ok(None)
    }

    /// Releases a Machine that never matched the selector.
    ///
    /// The Machine controller is writing to it too, so conflicts are likely, and are retried here.
    /// A later reconcile could not tell that the labels changed on creation, and would create the
    /// next such Machine.
    async fn release_on_create(&self, created: Machine) -> Result<(), WriteError> {
        let cache = &self.fleet.machines;
        let key = Key::of(&created);
        let uid = created.uid();
        let mut machine = Arc::new(created);
        for _ in 0..RELEASE_ATTEMPTS {
            let desired = released(&machine, self.set, Release::OnCreate);
            match self.writer.update(cache, &machine, &desired).await {
                Ok(_) => return Ok(()),
                Err(error) if error.is_outdated() => {}
                Err(error) => return Err(error),
            }

            self.writer.settle().await;
            match cache.get(&key) {
                Some(newer) if newer.uid() == uid => machine = newer,
                _ => break,
            }
        }
        Err(WriteError::Outdated)
    }

    async fn event(&self, reason: &str, message: &str) {
        let sets = &self.fleet.sets;
        self.writer
            .event(sets, self.set, EventType::Normal, reason, message)
            .await;
    }
}

/// How many Machines to create at once.
///
/// As in the ReplicaSet controller's slow start, it begins at one and doubles, so that a template
/// which is refused costs one request and not hundreds.
pub(super) fn batch_size(created: usize, wanted: usize) -> usize {
    (created + 1).min(MAX_BATCH).min(wanted - created)
}
