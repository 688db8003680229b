//! Everything that a reconcile knows about a Machine. It is the planner's only input.

use super::{cause::DeletionCause, step::TokenAction};
use crate::{
    claim::Binding, cluster::is_deleting_members, metadata::has_finalizer, origin::is_migrated,
    placement::Placement, report::Wait, workloads::Access,
};
use jiff::Timestamp;
use kube::ResourceExt;
use slipway_api::{
    v1beta1::{Cluster, Machine, MachineStatus},
    well_known::{condition, finalizer},
};
use slipway_core::{Condition, has_marker};
use slipway_operator::Key;
use slipway_provider::{Node, Server};
use std::sync::Arc;

/// The reason on `Deleting` while the provider is destroying the server.
pub(super) const DELETING_SERVER: &str = "DeletingServer";
/// The reason on `InfrastructureReady` once the provider has destroyed the server.
pub(super) const SERVER_DELETED: &str = "ServerDeleted";
/// The reason for a `spec.providerID` that does not name the provider's server.
pub(super) const PROVIDER_ID_MISMATCH: &str = "ProviderIDMismatch";

/// A Machine and the objects around it.
#[derive(Clone, Debug)]
pub(super) struct Observed {
    /// The Machine as the API server has it.
    pub(super) machine: Machine,
    /// Its status, with what this reconcile has learned so far.
    pub(super) status: MachineStatus,
    pub(super) learned: Learned,
    pub(super) binding: Binding,
    /// Whether its provider boots the server with user data, which holds a bootstrap token.
    pub(super) uses_cloud_init: bool,
    pub(super) cluster: Option<Arc<Cluster>>,
    /// Why its Cluster cannot take a new server yet.
    pub(super) cluster_wait: Option<Wait>,
    pub(super) is_paused: bool,
    pub(super) access: Access,
    /// The Node that it is linked to, which need not be its own. See [`Self::owns`].
    pub(super) node: Option<Arc<Node>>,
    /// Other Nodes that have its provider ID or are annotated with its name. A server leaves one
    /// behind when its host name changes. They are looked up only during a deletion.
    pub(super) other_nodes: Vec<Arc<Node>>,
    /// Whether this manager's Pod runs on one of the Machine's Nodes.
    pub(super) hosts_manager: bool,
    pub(super) namespace: NamespaceState,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum NamespaceState {
    Active,
    /// It is being deleted. `protector` names the protected object that keeps the Machine, if any.
    Terminating {
        protector: Option<String>,
    },
}

/// The answers to requests that earlier steps made. They hold for this reconcile only.
#[derive(Clone, Debug, Default)]
pub(super) struct Learned {
    pub(super) has_asked_provider: bool,
    /// What the provider found, if it was asked.
    pub(super) server: Option<Server>,
    pub(super) has_refreshed_nodes: bool,
    pub(super) token_action: Option<TokenAction>,
    pub(super) cause: Option<DeletionCause>,
}

impl Observed {
    pub(super) fn has_annotation(&self, annotation: &str) -> bool {
        self.machine.annotations().contains_key(annotation)
    }

    pub(super) fn has_marker(&self, annotation: &str) -> bool {
        has_marker(&self.machine, annotation)
    }

    pub(super) fn has_finalizer(&self) -> bool {
        has_finalizer(&self.machine, finalizer::MACHINE)
    }

    pub(super) fn condition(&self, type_: &str) -> Option<&Condition> {
        self.status.conditions.get(type_)
    }

    /// Whether the Machine has this condition, with this reason.
    pub(super) fn has_reason(&self, type_: &str, reason: &str) -> bool {
        self.condition(type_)
            .is_some_and(|condition| condition.reason == reason)
    }

    /// The server's ID, as the provider reported it.
    pub(super) fn confirmed_id(&self) -> Option<&str> {
        self.status.confirmed_provider_id.as_deref()
    }

    /// Says how the provider's ID differs from the one in the spec, if it does.
    pub(super) fn id_mismatch(&self) -> Option<String> {
        let confirmed = self.confirmed_id()?;
        let written = self.machine.spec.provider_id()?;
        if confirmed == written {
            return None;
        }
        Some(format!(
            "spec.providerID is {written:?}, but the provider's server is {confirmed:?}"
        ))
    }

    /// Whether the provider has reported a server for the Machine.
    pub(super) fn has_server(&self) -> bool {
        self.confirmed_id().is_some() || self.learned.server.is_some() || self.is_provisioned()
    }

    /// Whether the provider has finished setting the server up.
    pub(super) fn is_provisioned(&self) -> bool {
        self.status
            .conditions
            .is_true(condition::INFRASTRUCTURE_READY)
    }

    pub(super) fn is_server_deleted(&self) -> bool {
        self.has_reason(condition::INFRASTRUCTURE_READY, SERVER_DELETED)
    }

    /// Whether the Node belongs to the Machine's server. No other Node is ever changed.
    ///
    /// The provider's ID decides or, where the server or the Node has none, the Node's annotation.
    /// Nothing in the spec counts, because a Machine's author can point it at any Node.
    pub(super) fn owns(&self, node: &Node) -> bool {
        if !matches!(self.binding, Binding::Claimed(_)) {
            return false;
        }
        if let Some(server_id) = self.confirmed_id()
            && let Some(node_id) = node.provider_id()
        {
            return server_id == node_id;
        }

        // Once a server without an ID is gone, our cordon is the only sign left that the provider
        // ever reported it.
        let was_drained = self.is_server_deleted() && node.is_cordoned();
        (self.has_server() || was_drained) && node.machine() == Some(Key::of(&self.machine))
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

    pub(super) fn has_own_nodes(&self) -> bool {
        self.own_nodes().next().is_some()
    }

    /// Whether the Machine has had a server, as far as its own fields tell.
    pub(super) fn has_had_server(&self) -> bool {
        self.has_server()
            || self.machine.spec.provider_id().is_some()
            || self.status.node_name().is_some()
            || self.status.provider_status.is_some()
    }

    /// Whether anything at all suggests that there is a server behind the Machine.
    pub(super) fn may_have_server(&self) -> bool {
        let is_foreign = self.binding == Binding::Unclaimed { is_foreign: true };
        self.has_had_server() || self.node.is_some() || is_migrated(&self.machine) || is_foreign
    }

    /// Whether its whole workload cluster is being deleted, which leaves Pods nowhere to go.
    pub(super) fn is_in_teardown(&self) -> bool {
        self.cluster.as_deref().is_some_and(is_deleting_members)
            && Placement::is_remote(&self.machine)
    }

    /// Sets a condition in the status that the reconcile writes at its end.
    pub(super) fn set_condition(&mut self, condition: Condition) {
        let generation = self.machine.metadata.generation;
        self.status
            .conditions
            .set(condition, generation, Timestamp::now());
    }

    /// Marks the Machine as failed in the status that the reconcile writes at its end.
    pub(super) fn set_failure(&mut self, reason: &str, message: String) {
        self.status.failure_reason = Some(reason.to_owned());
        self.status.failure_message = Some(message);
    }
}
