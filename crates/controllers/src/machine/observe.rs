//! What the caches say about a Machine.

use super::{Machines, cause::Cause};
use crate::{
    claim::Binding,
    cluster::{is_being_dismantled, is_built},
    fleet::is_paused,
    metadata::{is_deleting, namespace_of},
    origin::is_migrated,
    placement::Placement,
    report::Wait,
    workloads::Access,
};
use kube::ResourceExt;
use slipway_api::{
    v1beta1::{Cluster, Machine, MachineStatus},
    well_known::annotation,
};
use slipway_operator::Key;
use slipway_provider::{Node, Workload};
use std::sync::Arc;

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
    pub(super) node: Option<Arc<Node>>,
    pub(super) hosts_manager: bool,
}

/// What took a request to find out, and holds for this reconcile only.
#[derive(Clone, Debug, Default)]
pub(super) struct Learned {
    pub(super) has_asked_provider: bool,
    pub(super) cause: Option<Cause>,
}

impl Observed {
    pub(super) fn has(&self, annotation: &str) -> bool {
        self.machine.annotations().contains_key(annotation)
    }

    pub(super) fn confirmed_id(&self) -> Option<&str> {
        self.status.confirmed_provider_id.as_deref()
    }

    /// The Node, if the provider itself named it. A Machine's author can point at any Node, so no other is touched.
    pub(super) fn own_node(&self) -> Option<&Node> {
        let id = self.confirmed_id().filter(|_| matches!(self.binding, Binding::Claimed(_)))?;
        self.node.as_deref().filter(|node| node.provider_id() == Some(id))
    }

    /// Whether the Machine has had a server, as far as its own fields tell.
    pub(super) fn has_had_server(&self) -> bool {
        let ids = [self.machine.spec.provider_id(), self.confirmed_id(), self.status.node_name()];
        ids.iter().any(Option::is_some) || self.status.provider_status.is_some()
    }

    /// Whether anything at all suggests a server behind it.
    pub(super) fn may_have_server(&self) -> bool {
        let is_foreign = self.binding == Binding::Unclaimed { is_foreign: true };
        self.has_had_server() || self.node.is_some() || is_migrated(&self.machine) || is_foreign
    }

    /// Whether its whole workload cluster is being deleted, which leaves Pods nowhere to go.
    pub(super) fn is_in_teardown(&self) -> bool {
        self.cluster.as_deref().is_some_and(is_being_dismantled) && Placement::is_remote(&self.machine)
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
            hosts_manager: false,
        };
        self.refresh(&mut observed);
        observed
    }

    /// Looks again at everything around the Machine.
    pub(super) fn refresh(&self, observed: &mut Observed) {
        let (machine, settings) = (&observed.machine, &self.settings);
        let (providers, foreign) = (settings.providers.machines(), &settings.foreign_providers);
        observed.binding = Binding::of(machine, &machine.spec.provider, &self.fleet.classes, providers, foreign);
        if Placement::read(machine).is_err() {
            observed.binding = Binding::Stranded(Wait::damaged(annotation::PLACEMENT));
        }

        let name = self.fleet.cluster_of_machine(machine);
        observed.cluster = self.fleet.cluster(namespace_of(machine), name.as_deref());
        observed.cluster_wait = name.as_deref().and_then(|name| self.cluster_wait(name, observed.cluster.as_deref()));
        observed.is_paused = is_paused(machine) || observed.cluster.as_deref().is_some_and(is_paused);

        let connection = self.workloads.of_machine(machine);
        observed.node = connection.as_ref().ok().and_then(|connected| find_node(observed, &connected.workload));
        observed.access = connection.err().unwrap_or(Access::Up);
        // By UID, since a kubeconfig Secret may lead back to the manager's own cluster.
        let own = settings
            .own_node
            .as_ref()
            .and_then(|name| self.workloads.local().workload.nodes().get(&Key::new("", name)));
        observed.hosts_manager = own.zip(observed.own_node()).is_some_and(|(own, node)| own.uid() == node.uid());
    }

    fn cluster_wait(&self, name: &str, cluster: Option<&Cluster>) -> Option<Wait> {
        let wait = |what: &str| Some(Wait::new("WaitingForCluster", format!("the Cluster {name:?} {what}")));
        let Some(cluster) = cluster else { return wait("does not exist") };
        let (providers, foreign) = (self.settings.providers.clusters(), &self.settings.foreign_providers);
        if is_deleting(cluster) {
            return wait("is being deleted");
        }
        let binding = || Binding::of(cluster, &cluster.spec.provider, &self.fleet.classes, providers, foreign);
        if is_built(cluster) || matches!(binding(), Binding::Unclaimed { .. }) {
            None
        } else {
            wait("has no infrastructure yet")
        }
    }
}

fn find_node(observed: &Observed, workload: &Workload) -> Option<Arc<Node>> {
    let is_ours = matches!(observed.binding, Binding::Claimed(_) | Binding::Claimable(_));
    // Before our provider has made a server, a Node that names the Machine is left over from an earlier one.
    (!is_ours || observed.has_had_server()).then(|| workload.node_of(&observed.machine, Some(&observed.status)))?
}
