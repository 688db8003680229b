//! Which changes to other objects queue a deployment.

use crate::{
    debounce,
    fleet::{Fleet, parent, queue_all},
    metadata::namespace_of,
    ownership::{controller_key, controller_of},
};
use slipway_api::v1beta1::{Machine, MachineDeployment};
use slipway_operator::{Key, Queue};

pub(super) fn watch(fleet: &Fleet, queue: &Queue) {
    fleet.follow_clusters(&fleet.deployments, queue);
    follow_sets(fleet, queue.clone());
    follow_machines(fleet, queue.clone());
}

fn follow_sets(fleet: &Fleet, queue: Queue) {
    let deployments = fleet.deployments.clone();
    fleet.sets.on_change(move |old, new| {
        for set in [old, new].into_iter().flatten() {
            if let Some(deployment) = controller_key::<MachineDeployment>(set) {
                // This needs no debounce, since the set has debounced its Machines' changes.
                queue.add(deployment);
            } else if controller_of(set).is_none() {
                queue_all(&queue, deployments.in_namespace(namespace_of(set)));
            }
        }
    });
}

/// Most changes to a Machine reach the deployment through its set's status. A `delete-machine`
/// annotation and some changes of health do not show there.
fn follow_machines(fleet: &Fleet, queue: Queue) {
    let caches = fleet.clone();
    fleet.machines.on_change(move |old, new| {
        // A new Machine always shows in its set's status.
        if old.is_none() {
            return;
        }
        for machine in [old, new].into_iter().flatten() {
            queue_deployment_of(&caches, &queue, machine);
        }
    });
}

fn queue_deployment_of(fleet: &Fleet, queue: &Queue, machine: &Machine) {
    let Some(set) = parent(&fleet.sets, machine) else {
        return;
    };
    let Some(deployment) = parent(&fleet.deployments, &*set) else {
        return;
    };
    let mut pending = 0;
    if let Some(status) = &deployment.status {
        let unavailable = status.unavailable_replicas.unwrap_or(0);
        pending = unavailable.saturating_add(status.deleting_replicas.unwrap_or(0));
    }
    let delay = debounce::for_pool(deployment.spec.replicas(), pending);

    // Waiting twice as long as the set lets its status arrive first. One reconcile then serves both
    // that and this change.
    queue.add_after(Key::of(&*deployment), 2 * delay);
}
