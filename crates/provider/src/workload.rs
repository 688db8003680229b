//! A connection to the cluster that Nodes join.

use crate::Node;
use kube::Client;
use slipway_operator::{Cache, Index};
use std::sync::Arc;

const BY_PROVIDER_ID: Index<Node> =
    Index::new("provider-id", |node| Vec::from_iter(node.provider_id().map(Into::into)));
const BY_MACHINE: Index<Node> = Index::new("machine", |node| Vec::from_iter(node.machine().map(|key| key.to_string())));

/// The cluster that a Machine's Node joins, which may be the manager's own.
#[derive(Clone)]
pub struct Workload {
    nodes: Cache<Node>,
}

impl Workload {
    /// The cluster that this cache watches.
    pub fn new(nodes: Cache<Node>) -> Self {
        Self { nodes }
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
    pub fn nodes_naming(&self, machine: &slipway_operator::Key) -> Vec<Arc<Node>> {
        self.nodes.find(&BY_MACHINE, &machine.to_string())
    }
}
