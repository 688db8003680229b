//! A connection to the cluster that Nodes join.

use crate::Node;
use kube::Client;
use slipway_api::v1beta1::{Machine, MachineStatus};
use slipway_operator::{Cache, Index, Key};
use std::sync::Arc;

const BY_PROVIDER_ID: Index<Node> = Index::new("provider-id", |node| {
    node.provider_id()
        .map(|id| vec![id.to_owned()])
        .unwrap_or_default()
});
const BY_MACHINE: Index<Node> = Index::new("machine", |node| {
    node.machine()
        .map(|key| vec![key.to_string()])
        .unwrap_or_default()
});

/// The cluster that a Machine's Node joins, which may be the manager's own.
///
/// It has a client for that cluster and a cache of its Nodes, which clones share. The cache may lag
/// behind the API server, except for writes through the request's `Writer`.
#[derive(Clone)]
pub struct Workload {
    nodes: Cache<Node>,
}

impl Workload {
    /// The cluster that this cache watches.
    pub fn new(nodes: Cache<Node>) -> Self {
        Self {
            nodes: nodes.packed(),
        }
    }

    /// A client for the cluster.
    pub fn client(&self) -> &Client {
        self.nodes.client()
    }

    /// The cache of the cluster's Nodes.
    pub fn nodes(&self) -> &Cache<Node> {
        &self.nodes
    }

    /// The Nodes with this `spec.providerID`. There should be at most one.
    pub fn nodes_with_id(&self, provider_id: &str) -> Vec<Arc<Node>> {
        self.nodes.find(&BY_PROVIDER_ID, provider_id)
    }

    /// The Nodes whose annotation names this Machine.
    pub fn nodes_naming(&self, machine: &Key) -> Vec<Arc<Node>> {
        self.nodes.find(&BY_MACHINE, &machine.to_string())
    }

    /// The Node that a Machine with this status is linked to: by provider ID, or else by the
    /// Node's annotation, or else by `status.nodeRef`.
    ///
    /// A link is no proof that the Machine's provider made that Node.
    pub fn node_of(&self, machine: &Machine, status: Option<&MachineStatus>) -> Option<Arc<Node>> {
        let id = status
            .and_then(|status| status.confirmed_provider_id.as_deref())
            .or(machine.spec.provider_id());
        let linked = status.and_then(MachineStatus::node_name);

        let with_id = id.map(|id| self.nodes_with_id(id)).unwrap_or_default();
        if let Some(node) = best_match(with_id, id, linked) {
            return Some(node);
        }
        if let Some(node) = best_match(self.nodes_naming(&Key::of(machine)), id, linked) {
            return Some(node);
        }
        let node = self.nodes.get(&Key::new("", linked?))?;
        may_have_id(&node, id).then_some(node)
    }
}

/// Picks among several Nodes. A ready one is best, and then the one that is linked already.
fn best_match(nodes: Vec<Arc<Node>>, id: Option<&str>, linked: Option<&str>) -> Option<Arc<Node>> {
    nodes
        .into_iter()
        .filter(|node| may_have_id(node, id))
        .max_by_key(|node| (node.is_ready(), node.metadata.name.as_deref() == linked))
}

/// A Node is ruled out only if both it and the Machine have a provider ID, and the two differ.
fn may_have_id(node: &Node, id: Option<&str>) -> bool {
    match (node.provider_id(), id) {
        (Some(of_node), Some(of_machine)) => of_node == of_machine,
        _ => true,
    }
}
