//! Queues a Machine when an object that it depends on changes.

use crate::{
    cluster::{is_deleting_members, is_provisioned},
    debounce::SHORT_DELAY,
    fleet::{Fleet, follow_deletion_markers, queue_namespace},
    metadata::{is_deleting, namespace_of},
    providers::Registry,
    workloads::{Connected, ConnectionState, Workloads},
};
use kube::ResourceExt;
use slipway_api::{
    v1beta1::{Cluster, Machine, MachineStatus},
    well_known::annotation,
};
use slipway_operator::{Cache, Index, Key, Queue};
use slipway_provider::{Node, Providers};

/// Finds Machines by their provider ID and by their Node's name. A Node may match either.
const BY_NODE: Index<Machine> = Index::new("node", |machine| {
    let status = machine.status.as_ref();
    let id = status
        .and_then(|status| status.confirmed_provider_id.as_deref())
        .or(machine.spec.provider_id());
    let name = status.and_then(MachineStatus::node_name);
    [id, name]
        .into_iter()
        .flatten()
        .map(str::to_owned)
        .collect()
});

/// Finds Machines by the key of their MachineClass, until they are claimed. After that, the claim
/// holds a copy of the class's configuration.
const BY_AWAITED_CLASS: Index<Machine> = Index::new("awaited-class", |machine| {
    let is_claimed = machine.annotations().contains_key(annotation::CLAIM);
    match machine.spec.provider.class_name() {
        Some(name) if !is_claimed => vec![Key::new(namespace_of(machine), name).to_string()],
        _ => Vec::new(),
    }
});

pub(super) fn watch(fleet: &Fleet, workloads: &Workloads, registry: &Registry, queue: &Queue) {
    registry.follow(&fleet.machines, queue);
    fleet.follow_clusters(&fleet.machines, queue);
    follow_deletion_markers(&fleet.deployments, &fleet.machines, queue);
    follow_deletion_markers(&fleet.sets, &fleet.machines, queue);
    follow_deletion_markers(&fleet.control_planes, &fleet.machines, queue);
    follow_namespaces(fleet, queue);
    follow_cluster_lifecycles(fleet, queue);
    follow_classes(fleet, queue);
    follow_workloads(
        workloads,
        &fleet.machines,
        &registry.current().providers,
        queue,
    );
}

fn follow_namespaces(fleet: &Fleet, queue: &Queue) {
    let machines = fleet.machines.clone();
    let queue = queue.clone();
    let queue_machines = move |namespace: &str| queue_namespace(&queue, &machines, namespace);
    fleet.namespaces.on_termination(queue_machines.clone());
    fleet.namespaces.on_trust_change(queue_machines);
}

fn follow_cluster_lifecycles(fleet: &Fleet, queue: &Queue) {
    let machines = fleet.machines.clone();
    let queue = queue.clone();
    fleet.clusters.on_change(move |old, new| {
        if let Some(old) = old
            && let Some(new) = new
            && has_lifecycle_changed(old, new)
        {
            queue_namespace(&queue, &machines, namespace_of(new));
        }
    });
}

fn has_lifecycle_changed(old: &Cluster, new: &Cluster) -> bool {
    is_provisioned(old) != is_provisioned(new)
        || is_deleting(old) != is_deleting(new)
        || is_deleting_members(old) != is_deleting_members(new)
}

fn follow_classes(fleet: &Fleet, queue: &Queue) {
    let machines = fleet.machines.clone();
    let queue = queue.clone();
    fleet.classes.on_change(move |_, new| {
        let Some(class) = new else { return };
        for machine in machines.find_keys(&BY_AWAITED_CLASS, &Key::of(class).to_string()) {
            queue.add_after(machine, SHORT_DELAY);
        }
    });
}

/// Follows the Nodes of the manager's own cluster, and of each workload cluster that connects.
fn follow_workloads(
    workloads: &Workloads,
    machines: &Cache<Machine>,
    providers: &Providers,
    queue: &Queue,
) {
    follow_nodes(workloads.local(), machines, queue);
    start_provider_tasks(workloads.local(), providers);

    let machines = machines.clone();
    let providers = providers.clone();
    let queue = queue.clone();
    workloads.on_change(move |cluster, state| {
        if let ConnectionState::Up(connected) = state {
            follow_nodes(connected, &machines, &queue);
            start_provider_tasks(connected, &providers);
        }
        // This comes last, so that it covers any Node that changed before we followed it.
        queue_namespace(&queue, &machines, cluster.namespace());
    });
}

fn follow_nodes(connected: &Connected, machines: &Cache<Machine>, queue: &Queue) {
    let machines = machines.clone();
    let queue = queue.clone();
    connected.workload.nodes().on_change(move |old, new| {
        if let Some(old) = old
            && let Some(new) = new
            && is_heartbeat(old, new)
        {
            return;
        }
        for node in [old, new].into_iter().flatten() {
            for machine in machines_of(node, &machines) {
                queue.add(machine);
            }
        }
    });
}

/// The keys of all Machines that may be linked to the Node.
fn machines_of(node: &Node, machines: &Cache<Machine>) -> Vec<Key> {
    let mut keys = Vec::new();
    if let Some(id) = node.provider_id() {
        keys.extend(machines.find_keys(&BY_NODE, id));
    }
    if let Some(name) = &node.metadata.name {
        keys.extend(machines.find_keys(&BY_NODE, name));
    }
    if let Some(key) = node.machine() {
        keys.push(key);
    }
    keys
}

/// Whether a Node changed only in fields that we do not read, such as its heartbeat times.
fn is_heartbeat(old: &Node, new: &Node) -> bool {
    old.uid() == new.uid()
        && old.labels() == new.labels()
        && old.annotations() == new.annotations()
        && old.spec == new.spec
        && old.status == new.status
}

/// Runs each provider's background work in a workload cluster until the connection closes.
fn start_provider_tasks(connected: &Connected, providers: &Providers) {
    for provider in providers.machines() {
        let provider = provider.clone();
        let workload = connected.workload.clone();
        let task = async move { provider.run_in_background(workload).await };
        tokio::spawn(connected.closed.clone().run_until_cancelled_owned(task));
    }
}
