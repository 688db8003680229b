//! A connection to the cluster that Nodes join.

use crate::Node;
use kube::Client;
use slipway_api::v1beta1::{Machine, MachineStatus};
use slipway_operator::{Cache, Index, Key};
use std::sync::Arc;

const BY_PROVIDER_ID: Index<Node> = Index::new("provider-id", |node| {
    Vec::from_iter(node.provider_id().map(Into::into))
});
const BY_MACHINE: Index<Node> = Index::new("machine", |node| {
    Vec::from_iter(node.machine().map(|key| key.to_string()))
});

/// The cluster that a Machine's Node joins, which may be the manager's own.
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

    /// A client for it.
    pub fn client(&self) -> &Client {
        self.nodes.client()
    }

    /// Its Nodes.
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

    /// The Node that a Machine with this status is linked to: by provider ID, else by the Node's annotation, else by
    /// `status.nodeRef`. A link is no proof that the Machine's provider made that Node.
    pub fn node_of(&self, machine: &Machine, status: Option<&MachineStatus>) -> Option<Arc<Node>> {
        let id = status
            .and_then(|status| status.confirmed_provider_id.as_deref())
            .or(machine.spec.provider_id());
        let linked = status.and_then(MachineStatus::node_name);
        let best = |nodes: Vec<Arc<Node>>| {
            let possible = nodes.into_iter().filter(|node| {
                id.zip(node.provider_id())
                    .is_none_or(|(ours, its)| ours == its)
            });
            possible.max_by_key(|node| (node.is_ready(), node.metadata.name.as_deref() == linked))
        };
        id.and_then(|id| best(self.nodes_with_id(id)))
            .or_else(|| best(self.nodes_naming(&Key::of(machine))))
            .or_else(|| best(Vec::from_iter(self.nodes.get(&Key::new("", linked?)))))
    }
}
