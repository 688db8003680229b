//! What the caches say about a Machine.

use super::{Machines, cause::Cause};
use crate::{
    ancestors::Ancestors,
    claim::Binding,
    cluster::{is_being_dismantled, is_built},
    fleet::is_paused,
    metadata::{is_deleting, namespace_of},
    origin::is_migrated,
    placement::Placement,
    protection::is_protected,
    report::Wait,
    workloads::Access,
};
use kube::ResourceExt;
use slipway_api::{
    v1beta1::{Cluster, Machine, MachineStatus},
    well_known::{annotation, condition},
};
use slipway_core::has_marker;
use slipway_operator::Key;
use slipway_provider::{Node, Server, Workload};
use std::{collections::BTreeSet, sync::Arc};

/// The reason on `InfrastructureReady` once the provider has destroyed the server.
pub(super) const SERVER_DELETED: &str = "ServerDeleted";
pub(super) const PROVIDER_ID_MISMATCH: &str = "ProviderIDMismatch";

#[derive(Clone, Debug)]
pub(super) struct Observed {
    /// As the server has it.
    pub(super) machine: Machine,
    /// Its status, with what this reconcile has learned so far.
    pub(super) status: MachineStatus,
    pub(super) learned: Learned,
    pub(super) binding: Binding,
    pub(super) cluster: Option<Arc<Cluster>>,
    /// Why its Cluster cannot take a new server yet.
    pub(super) cluster_wait: Option<Wait>,
    pub(super) is_paused: bool,
    pub(super) access: Access,
    /// The Node that it is linked to, which need not be its own.
    pub(super) node: Option<Arc<Node>>,
    /// Other Nodes with its provider ID or its name, as a server leaves behind when its host name changes.
    pub(super) other_nodes: Vec<Arc<Node>>,
    pub(super) hosts_manager: bool,
    pub(super) namespace: NamespaceState,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum NamespaceState {
    Active,
    /// It is being deleted. `protector` names what keeps the Machine, if anything does.
    Terminating {
        protector: Option<String>,
    },
}

/// What took a request to find out, and holds for this reconcile only.
#[derive(Clone, Debug, Default)]
pub(super) struct Learned {
    pub(super) has_asked_provider: bool,
    /// What the provider found, if it was asked.
    pub(super) server: Option<Server>,
    pub(super) has_refreshed_nodes: bool,
    pub(super) cause: Option<Cause>,
}

impl Observed {
    pub(super) fn has(&self, annotation: &str) -> bool {
        self.machine.annotations().contains_key(annotation)
    }

    pub(super) fn has_marker(&self, annotation: &str) -> bool {
        has_marker(&self.machine, annotation)
    }

    pub(super) fn confirmed_id(&self) -> Option<&str> {
        self.status.confirmed_provider_id.as_deref()
    }

    /// Says how the provider's ID differs from the one in the spec, if it does.
    pub(super) fn id_mismatch(&self) -> Option<String> {
        let (confirmed, written) = self.confirmed_id().zip(self.machine.spec.provider_id())?;
        (confirmed != written).then(|| {
            format!("spec.providerID is {written:?}, but the provider's server is {confirmed:?}")
        })
    }

    /// Whether the provider has reported a server for the Machine.
    pub(super) fn has_server(&self) -> bool {
        self.confirmed_id().is_some() || self.learned.server.is_some() || self.is_built()
    }

    pub(super) fn is_built(&self) -> bool {
        self.status
            .conditions
            .is_true(condition::INFRASTRUCTURE_READY)
    }

    /// Whether the provider's ID shows the Node to be the server's or, where either has no ID, the Node's annotation.
    ///
    /// A Machine's author can point at any Node, so nothing in the spec counts. No other Node is ever touched.
    pub(super) fn owns(&self, node: &Node) -> bool {
        if !matches!(self.binding, Binding::Claimed(_)) {
            return false;
        }
        if let Some((ours, its)) = self.confirmed_id().zip(node.provider_id()) {
            return ours == its;
        }
        // Once a server without an ID is gone, only our cordon shows that the provider had reported it.
        let infrastructure = self.status.conditions.get(condition::INFRASTRUCTURE_READY);
        let was_emptied =
            infrastructure.is_some_and(|last| last.reason == SERVER_DELETED) && node.is_cordoned();
        (self.has_server() || was_emptied) && node.machine() == Some(Key::of(&self.machine))
    }

    /// The linked Node, if it is the server's.
    pub(super) fn own_node(&self) -> Option<&Node> {
        self.node.as_deref().filter(|node| self.owns(node))
    }

    pub(super) fn nodes(&self) -> impl Iterator<Item = &Arc<Node>> {
        self.node.iter().chain(&self.other_nodes)
    }

    pub(super) fn own_nodes(&self) -> impl Iterator<Item = &Arc<Node>> {
        self.nodes().filter(|node| self.owns(node))
    }

    /// Whether the Machine has had a server, as far as its own fields tell.
    pub(super) fn has_had_server(&self) -> bool {
        let ids = [self.machine.spec.provider_id(), self.status.node_name()];
        self.has_server()
            || ids.iter().any(Option::is_some)
            || self.status.provider_status.is_some()
    }

    /// Whether anything at all suggests a server behind it.
    pub(super) fn may_have_server(&self) -> bool {
        let is_foreign = self.binding == Binding::Unclaimed { is_foreign: true };
        self.has_had_server() || self.node.is_some() || is_migrated(&self.machine) || is_foreign
    }

    /// Whether its whole workload cluster is being deleted, which leaves Pods nowhere to go.
    pub(super) fn is_in_teardown(&self) -> bool {
        self.cluster.as_deref().is_some_and(is_being_dismantled)
            && Placement::is_remote(&self.machine)
    }
}

impl Machines {
    pub(super) fn observe(&self, machine: &Machine) -> Observed {
        let mut observed = Observed {
            machine: machine.clone(),
            status: machine.status.clone().unwrap_or_default(),
            learned: Learned::default(),
            binding: Binding::Unclaimed { is_foreign: false },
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

    /// Looks again at everything around the Machine.
    pub(super) fn refresh(&self, observed: &mut Observed) {
        let machine = &observed.machine;
        let settings = &self.settings;
        let providers = settings.providers.machines();
        let foreign = &settings.foreign_providers;
        observed.binding = Binding::of(
            machine,
            &machine.spec.provider,
            &self.fleet.classes,
            providers,
            foreign,
        );
        if Placement::read(machine).is_err() {
            observed.binding = Binding::Stranded(Wait::damaged(annotation::PLACEMENT));
        }

        let name = self.fleet.cluster_of_machine(machine);
        observed.cluster = self.fleet.cluster(namespace_of(machine), name.as_deref());
        observed.cluster_wait = name
            .as_deref()
            .and_then(|name| self.cluster_wait(name, observed.cluster.as_deref()));
        observed.is_paused =
            is_paused(machine) || observed.cluster.as_deref().is_some_and(is_paused);

        let connection = self.workloads.of_machine(machine);
        observed.node = connection
            .as_ref()
            .ok()
            .and_then(|connected| find_node(observed, &connected.workload));
        observed.other_nodes = match &connection {
            Ok(connected) if is_deleting(machine) => {
                find_other_nodes(observed, &connected.workload)
            }
            _ => Vec::new(),
        };
        observed.access = connection.err().unwrap_or(Access::Up);
        // By UID, since a kubeconfig Secret may lead back to the manager's own cluster.
        let own = settings.own_node.as_ref().and_then(|name| {
            self.workloads
                .local()
                .workload
                .nodes()
                .get(&Key::new("", name))
        });
        observed.hosts_manager =
            own.is_some_and(|own| observed.own_nodes().any(|node| own.uid() == node.uid()));
        observed.namespace = self.namespace_state(&observed.machine);
    }

    fn namespace_state(&self, machine: &Machine) -> NamespaceState {
        if !self.fleet.namespaces.is_terminating(namespace_of(machine)) {
            return NamespaceState::Active;
        }
        let own = is_protected(machine).then(|| "this Machine".to_owned());
        NamespaceState::Terminating {
            protector: own.or_else(|| Ancestors::cached(&self.fleet, machine).protector()),
        }
    }

    fn cluster_wait(&self, name: &str, cluster: Option<&Cluster>) -> Option<Wait> {
        let wait = |what: &str| {
            Some(Wait::new(
                "WaitingForCluster",
                format!("the Cluster {name:?} {what}"),
            ))
        };
        let Some(cluster) = cluster else {
            return wait("does not exist");
        };
        let providers = self.settings.providers.clusters();
        let foreign = &self.settings.foreign_providers;
        if is_deleting(cluster) {
            return wait("is being deleted");
        }
        let binding = || {
            Binding::of(
                cluster,
                &cluster.spec.provider,
                &self.fleet.classes,
                providers,
                foreign,
            )
        };
        if is_built(cluster) || matches!(binding(), Binding::Unclaimed { .. }) {
            None
        } else {
            wait("has no infrastructure yet")
        }
    }
}

fn find_node(observed: &Observed, workload: &Workload) -> Option<Arc<Node>> {
    let is_ours = matches!(
        observed.binding,
        Binding::Claimed(_) | Binding::Claimable(_)
    );
    // Before our provider has made a server, a Node that names the Machine is left over from an earlier one.
    (!is_ours || observed.has_had_server())
        .then(|| workload.node_of(&observed.machine, Some(&observed.status)))?
}

fn find_other_nodes(observed: &Observed, workload: &Workload) -> Vec<Arc<Node>> {
    let mut nodes = workload.nodes_naming(&Key::of(&observed.machine));
    nodes.extend(
        observed
            .confirmed_id()
            .map(|id| workload.nodes_with_id(id))
            .unwrap_or_default(),
    );
    let mut seen = BTreeSet::from_iter(observed.node.iter().map(|linked| linked.name_any()));
    nodes.retain(|node| seen.insert(node.name_any()));
    nodes
}
