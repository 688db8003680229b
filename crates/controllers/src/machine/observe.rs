//! Reads the caches for a Machine. Nothing here makes a request.

use super::observed::{Learned, NamespaceState, Observed};
use crate::{
    Settings,
    ancestors::Ancestors,
    claim::Binding,
    cluster::is_provisioned,
    fleet::{Fleet, is_paused},
    metadata::{is_deleting, namespace_of},
    placement::Placement,
    protection::is_protected,
    providers::Registry,
    report::Wait,
    workloads::{Access, Workloads},
};
use kube::ResourceExt;
use slipway_api::{
    v1beta1::{Cluster, Machine},
    well_known::annotation,
};
use slipway_operator::{Context, Key};
use slipway_provider::{Node, Workload};
use std::{collections::BTreeSet, sync::Arc};

/// Fills in an [`Observed`] from the caches.
pub(super) struct Observer {
    fleet: Fleet,
    workloads: Workloads,
    registry: Registry,
    settings: Settings,
}

impl Observer {
    pub(super) fn new(context: &Context, settings: Settings) -> Self {
        Self {
            fleet: Fleet::new(context),
            workloads: Workloads::new(context),
            registry: Registry::new(context, &settings),
            settings,
        }
    }

    pub(super) fn observe(&self, machine: &Machine) -> Observed {
        let mut observed = Observed {
            machine: machine.clone(),
            status: machine.status.clone().unwrap_or_default(),
            learned: Learned::default(),
            binding: Binding::Unclaimed { is_foreign: false },
            uses_cloud_init: false,
            cluster: None,
            cluster_wait: None,
            is_paused: false,
            access: Access::Connecting,
            node: None,
            other_nodes: Vec::new(),
            hosts_manager: false,
            namespace: NamespaceState::Active,
        };
        self.refresh(&mut observed);
        observed
    }

    /// Reads the objects around the Machine again. The Machine, its status and what earlier steps
    /// learned stay as they are.
    pub(super) fn refresh(&self, observed: &mut Observed) {
        observed.binding = self.binding(&observed.machine);
        observed.uses_cloud_init = self.uses_cloud_init(&observed.binding);
        self.refresh_cluster(observed);
        self.refresh_nodes(observed);
        observed.hosts_manager = self.hosts_manager(observed);
        observed.namespace = self.namespace_state(&observed.machine);
    }

    fn binding(&self, machine: &Machine) -> Binding {
        if Placement::read(machine).is_err() {
            return Binding::Unusable(Wait::damaged(annotation::PLACEMENT));
        }
        Binding::of(
            machine,
            &machine.spec.provider,
            &self.fleet.classes,
            self.registry.current().providers.machines(),
            &self.settings.foreign_providers,
        )
    }

    fn uses_cloud_init(&self, binding: &Binding) -> bool {
        let Binding::Claimed(claim) = binding else {
            return false;
        };
        let current = self.registry.current();
        claim
            .provider(current.providers.machines())
            .is_ok_and(|provider| provider.uses_cloud_init())
    }

    fn refresh_cluster(&self, observed: &mut Observed) {
        let machine = &observed.machine;
        let name = self.fleet.cluster_of_machine(machine);
        let cluster = self.fleet.cluster(namespace_of(machine), name.as_deref());

        observed.is_paused = is_paused(machine) || cluster.as_deref().is_some_and(is_paused);
        observed.cluster_wait = name.and_then(|name| self.cluster_wait(&name, cluster.as_deref()));
        observed.cluster = cluster;
    }

    /// Why the Cluster with this name cannot take a new server yet.
    fn cluster_wait(&self, name: &str, cluster: Option<&Cluster>) -> Option<Wait> {
        let problem = match cluster {
            None => "does not exist",
            Some(cluster) if is_deleting(cluster) => "is being deleted",
            Some(cluster) if self.awaits_infrastructure(cluster) => "has no infrastructure yet",
            Some(_) => return None,
        };
        let message = format!("the Cluster {name:?} {problem}");
        Some(Wait::new("WaitingForCluster", message))
    }

    /// Whether one of our providers has yet to build the Cluster's infrastructure.
    fn awaits_infrastructure(&self, cluster: &Cluster) -> bool {
        if is_provisioned(cluster) {
            return false;
        }
        let binding = Binding::of(
            cluster,
            &cluster.spec.provider,
            &self.fleet.classes,
            self.registry.current().providers.clusters(),
            &self.settings.foreign_providers,
        );
        !matches!(binding, Binding::Unclaimed { .. })
    }

    fn refresh_nodes(&self, observed: &mut Observed) {
        observed.node = None;
        observed.other_nodes.clear();

        match self.workloads.of_machine(&observed.machine) {
            Ok(connected) => {
                observed.access = Access::Up;
                observed.node = find_node(observed, &connected.workload);
                if is_deleting(&observed.machine) {
                    observed.other_nodes = find_other_nodes(observed, &connected.workload);
                }
            }
            Err(access) => observed.access = access,
        }
    }

    /// Whether the manager runs on one of the Machine's Nodes. Nodes are compared by UID, because
    /// a kubeconfig Secret may lead back to the manager's own cluster.
    fn hosts_manager(&self, observed: &Observed) -> bool {
        let Some(name) = &self.settings.own_node else {
            return false;
        };
        let local_nodes = self.workloads.local().workload.nodes();
        let Some(manager_node) = local_nodes.get(&Key::new("", name)) else {
            return false;
        };
        observed
            .own_nodes()
            .any(|node| node.uid() == manager_node.uid())
    }

    fn namespace_state(&self, machine: &Machine) -> NamespaceState {
        if !self.fleet.namespaces.is_terminating(namespace_of(machine)) {
            return NamespaceState::Active;
        }
        let protector = if is_protected(machine) {
            Some("this Machine".to_owned())
        } else {
            Ancestors::cached(&self.fleet, machine).protector()
        };
        NamespaceState::Terminating { protector }
    }
}

fn find_node(observed: &Observed, workload: &Workload) -> Option<Arc<Node>> {
    // Until our provider has made a server, a Node that names the Machine can only be left over
    // from an earlier Machine of that name.
    let is_ours = matches!(
        observed.binding,
        Binding::Claimed(_) | Binding::Claimable(_)
    );
    if is_ours && !observed.has_had_server() {
        return None;
    }
    workload.node_of(&observed.machine, Some(&observed.status))
}

fn find_other_nodes(observed: &Observed, workload: &Workload) -> Vec<Arc<Node>> {
    let mut nodes = workload.nodes_naming(&Key::of(&observed.machine));
    if let Some(id) = observed.confirmed_id() {
        nodes.extend(workload.nodes_with_id(id));
    }

    let mut seen = BTreeSet::new();
    if let Some(linked) = &observed.node {
        seen.insert(linked.name_any());
    }
    nodes.retain(|node| seen.insert(node.name_any()));
    nodes
}
