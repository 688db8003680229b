//! Which changes to other objects queue a set.

use super::observe::{is_concerned_with, missing_replicas};
use crate::{
    debounce,
    fleet::{Fleet, children, follow_deletion_markers, parent, queue_all},
    metadata::namespace_of,
    ownership::{controller_key, controller_of},
};
use kube::Resource;
use slipway_api::v1beta1::{Machine, MachineSet};
use slipway_operator::Queue;
use std::time::Duration;

pub(super) fn watch(fleet: &Fleet, queue: &Queue) {
    fleet.follow_clusters(&fleet.sets, queue);
    follow_deletion_markers(&fleet.deployments, &fleet.sets, queue);
    follow_machines(fleet, queue.clone());
    follow_sibling_sets(fleet, queue.clone());
    follow_deployments(fleet, queue.clone());
}

fn follow_machines(fleet: &Fleet, queue: Queue) {
    let caches = fleet.clone();
    fleet.machines.on_change(move |old, new| {
        for machine in [old, new].into_iter().flatten() {
            queue_sets_of(&caches, &queue, machine);
        }
        if let Some(machine) = left_its_controller(old, new) {
            queue_sets_waiting_for_room(&caches, &queue, machine);
        }
    });
}

/// Queues the Machine's set or, for an orphan, the sets that could adopt it or have released it.
fn queue_sets_of(fleet: &Fleet, queue: &Queue, machine: &Machine) {
    if let Some(key) = controller_key::<MachineSet>(machine) {
        let delay = match fleet.sets.get(&key) {
            Some(set) => debounce_delay(&set),
            None => debounce::SHORT_DELAY,
        };
        queue.add_after(key, delay);
    } else if controller_of(machine).is_none() {
        let mut sets = fleet.sets.in_namespace(namespace_of(machine));
        sets.retain(|set| is_concerned_with(set, machine));
        queue_all(queue, sets);
    }
}

/// One Machine fewer makes room under the deployment's `maxSurge` for its other sets. If the
/// Machine's set is gone, any set of the namespace may have been waiting for it.
fn queue_sets_waiting_for_room(fleet: &Fleet, queue: &Queue, departed: &Machine) {
    let mut sets = match parent(&fleet.sets, departed) {
        Some(set) => fleet.sibling_sets(&set),
        None => fleet.sets.in_namespace(namespace_of(departed)),
    };
    sets.retain(|set| missing_replicas(fleet, set) > 0);
    queue_all(queue, sets);
}

/// The Machines of a set that leaves its deployment no longer count against the other sets.
fn follow_sibling_sets(fleet: &Fleet, queue: Queue) {
    let caches = fleet.clone();
    fleet.sets.on_change(move |old, new| {
        if let Some(set) = left_its_controller(old, new) {
            queue_all(&queue, caches.sibling_sets(set));
        }
    });
}

/// A deployment's replicas and strategy limit how many Machines its sets may create.
fn follow_deployments(fleet: &Fleet, queue: Queue) {
    let sets = fleet.sets.clone();
    fleet.deployments.on_change(move |old, new| {
        if old.map(|old| &old.spec) != new.map(|new| &new.spec)
            && let Some(deployment) = new.or(old)
        {
            queue_all(&queue, children(&sets, deployment));
        }
    });
}

/// The object as it was before a change, if the change removed it or altered its controller.
fn left_its_controller<'a, K: Resource>(old: Option<&'a K>, new: Option<&K>) -> Option<&'a K> {
    let old = old?;
    match new {
        Some(new) if controller_of(new) == controller_of(old) => None,
        _ => Some(old),
    }
}

fn debounce_delay(set: &MachineSet) -> Duration {
    let replicas = set.spec.replicas();
    let mut pending = replicas;
    if let Some(status) = &set.status {
        pending = pending
            .saturating_sub(status.available_replicas.unwrap_or(0))
            .saturating_add(status.deleting_replicas.unwrap_or(0));
    }
    debounce::for_pool(replicas, pending)
}
