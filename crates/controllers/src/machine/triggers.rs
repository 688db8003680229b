//! What, besides its own changes, makes the controller look at a Machine.

use super::Machines;
use crate::{
    cluster::{is_being_dismantled, is_built},
    debounce::COALESCE,
    fleet::{follow_holds, queue_namespace},
    metadata::{is_deleting, namespace_of},
    workloads::{Connected, Link},
};
use kube::ResourceExt;
use slipway_api::{
    v1beta1::{Cluster, Machine, MachineStatus},
    well_known::annotation,
};
use slipway_operator::{Cache, Index, Key, Queue};
use slipway_provider::{Node, Providers};

/// The provider ID and the Node name, either of which a Node is known by.
const BY_NODE: Index<Machine> = Index::new("node", |machine| {
    let status = machine.status.as_ref();
    let id = status
        .and_then(|status| status.confirmed_provider_id.as_deref())
        .or(machine.spec.provider_id());
    id.into_iter()
        .chain(status.and_then(MachineStatus::node_name))
        .map(str::to_owned)
        .collect()
});

const BY_AWAITED_CLASS: Index<Machine> = Index::new("awaited-class", |machine| {
    let class = machine
        .spec
        .provider
        .class_name()
        .filter(|_| !machine.annotations().contains_key(annotation::CLAIM));
    Vec::from_iter(class.map(|name| Key::new(namespace_of(machine), name).to_string()))
});

pub(super) fn watch(controller: &Machines, queue: &Queue) {
    let fleet = &controller.fleet;
    fleet.follow_clusters(&fleet.machines, queue);
    follow_holds(&fleet.deployments, &fleet.machines, queue);
    follow_holds(&fleet.sets, &fleet.machines, queue);

    let machines = fleet.machines.clone();
    let waiting = queue.clone();
    fleet
        .namespaces
        .on_termination(move |namespace| queue_namespace(&waiting, &machines, namespace));

    let machines = fleet.machines.clone();
    let waiting = queue.clone();
    fleet.clusters.on_change(move |old, new| {
        if let Some((_, cluster)) = old
            .zip(new)
            .filter(|(old, new)| takes_machines(old) != takes_machines(new))
        {
            queue_namespace(&waiting, &machines, namespace_of(cluster));
        }
    });

    let machines = fleet.machines.clone();
    let waiting = queue.clone();
    fleet.classes.on_change(move |_, new| {
        let Some(class) = new else { return };
        let users = machines.find_keys(&BY_AWAITED_CLASS, &Key::of(class).to_string());
        users
            .into_iter()
            .for_each(|machine| waiting.add_after(machine, COALESCE));
    });

    let machines = fleet.machines.clone();
    let queue = queue.clone();
    let providers = controller.settings.providers.clone();
    attend(controller.workloads.local(), &machines, &queue, &providers);
    controller.workloads.on_change(move |cluster, link| {
        if let Link::Up(connected) = link {
            attend(connected, &machines, &queue, &providers);
        }
        queue_namespace(&queue, &machines, cluster.namespace());
    });
}

fn takes_machines(cluster: &Cluster) -> [bool; 3] {
    [
        is_built(cluster),
        is_deleting(cluster),
        is_being_dismantled(cluster),
    ]
}

/// Follows a workload cluster's Nodes, and starts the providers' background work there.
fn attend(connected: &Connected, machines: &Cache<Machine>, queue: &Queue, providers: &Providers) {
    let machines = machines.clone();
    let queue = queue.clone();
    connected.workload.nodes().on_change(move |old, new| {
        if old
            .zip(new)
            .is_some_and(|(old, new)| is_heartbeat(old, new))
        {
            return;
        }
        for node in old.into_iter().chain(new) {
            let names = node
                .provider_id()
                .into_iter()
                .chain(node.metadata.name.as_deref());
            let linked = names.flat_map(|name| machines.find_keys(&BY_NODE, name));
            linked
                .chain(node.machine())
                .for_each(|machine| queue.add(machine));
        }
    });
    for provider in providers.machines() {
        let provider = provider.clone();
        let workload = connected.workload.clone();
        tokio::spawn(
            connected
                .closed
                .clone()
                .run_until_cancelled_owned(async move { provider.attend(workload).await }),
        );
    }
}

fn is_heartbeat(old: &Node, new: &Node) -> bool {
    let is_same_metadata = old.uid() == new.uid()
        && old.labels() == new.labels()
        && old.annotations() == new.annotations();
    is_same_metadata && old.spec == new.spec && old.status == new.status
}
