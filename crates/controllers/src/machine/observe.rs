//! What the caches say about a Machine.

use super::{Machines, deletion::Cause};
use crate::{
    claim::Binding,
    origin::is_migrated,
    ownership::{is_deleting, namespace_of},
    placement::Placement,
    report::Wait,
    workloads::{Connected, Link, secret_name},
};
use kube::ResourceExt;
use slipway_api::{
    v1beta1::{Cluster, Machine, MachineStatus},
    well_known::{annotation, condition},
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

/// Whether the workload cluster's Nodes can be seen.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Access {
    Connecting,
    Unreachable(String),
    Up,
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
        self.cluster.as_deref().is_some_and(is_deleting) && Placement::of(&self.machine).is_some_and(|it| it.remote)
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
            let message = format!("the annotation {} is damaged", annotation::PLACEMENT);
            observed.binding = Binding::Stranded(Wait::new("DamagedRecord", message));
        }

        let name = self.fleet.cluster_of_machine(machine);
        observed.cluster = self.fleet.cluster(namespace_of(machine), name.as_deref());
        observed.cluster_wait = name.as_deref().and_then(|name| self.cluster_wait(name, observed.cluster.as_deref()));
        observed.is_paused = self.fleet.is_paused(machine, name.as_deref());

        let connection = self.connection(machine);
        observed.node = connection.as_ref().ok().and_then(|connected| find_node(observed, &connected.workload));
        observed.access = connection.err().unwrap_or(Access::Up);
        // By UID, since a kubeconfig Secret may lead back to the manager's own cluster.
        let own = settings
            .own_node
            .as_ref()
            .and_then(|name| self.workloads.local().workload.nodes().get(&Key::new("", name)));
        observed.hosts_manager = own.zip(observed.own_node()).is_some_and(|(own, node)| own.uid() == node.uid());
    }

    pub(super) fn connection(&self, machine: &Machine) -> Result<Connected, Access> {
        let is_remote = Placement::of(machine).map(|placement| placement.remote);
        let Some(name) = self.fleet.cluster_of_machine(machine).filter(|_| is_remote != Some(false)) else {
            return Ok(self.workloads.local().clone());
        };
        let cluster = Key::new(namespace_of(machine), &name);
        if is_remote.is_none() && self.fleet.clusters.get(&cluster).is_none() {
            return Ok(self.workloads.local().clone());
        }
        match self.workloads.link(&cluster) {
            Link::Up(connected) => Ok(connected),
            Link::Connecting => Err(Access::Connecting),
            Link::Unreachable(reason) => Err(Access::Unreachable(reason)),
            Link::NoSecret if is_remote.is_none() => Ok(self.workloads.local().clone()),
            Link::NoSecret => Err(Access::Unreachable(format!("the Secret {} is gone", secret_name(&cluster)))),
        }
    }

    fn cluster_wait(&self, name: &str, cluster: Option<&Cluster>) -> Option<Wait> {
        let wait = |what: &str| Some(Wait::new("WaitingForCluster", format!("the Cluster {name:?} {what}")));
        let Some(cluster) = cluster else { return wait("does not exist") };
        let (providers, foreign) = (self.settings.providers.clusters(), &self.settings.foreign_providers);
        let is_built = cluster.status.as_ref().is_some_and(|it| it.conditions.is_true(condition::INFRASTRUCTURE_READY));
        if is_deleting(cluster) {
            return wait("is being deleted");
        }
        let binding = || Binding::of(cluster, &cluster.spec.provider, &self.fleet.classes, providers, foreign);
        if is_built || matches!(binding(), Binding::Unclaimed { .. }) {
            None
        } else {
            wait("has no infrastructure yet")
        }
    }
}

/// By provider ID, else by the Node's annotation, else the Node that another controller has linked.
fn find_node(observed: &Observed, workload: &Workload) -> Option<Arc<Node>> {
    let (id, linked) = (observed.confirmed_id().or(observed.machine.spec.provider_id()), observed.status.node_name());
    let is_ours = matches!(observed.binding, Binding::Claimed(_) | Binding::Claimable(_));
    if is_ours && !observed.has_had_server() {
        // A Node that names it now is left over from an earlier Machine of the same name.
        return None;
    }
    let best = |nodes: Vec<Arc<Node>>| {
        let possible =
            nodes.into_iter().filter(|node| id.zip(node.provider_id()).is_none_or(|(ours, its)| ours == its));
        possible.max_by_key(|node| (node.is_ready(), node.metadata.name.as_deref() == linked))
    };
    id.and_then(|id| best(workload.nodes_with_id(id)))
        .or_else(|| best(workload.nodes_naming(&Key::of(&observed.machine))))
        .or_else(|| best(Vec::from_iter(workload.nodes().get(&Key::new("", linked?)))))
}
