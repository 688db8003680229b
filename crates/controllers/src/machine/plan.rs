//! The next step for a Machine that is meant to exist.

use super::{
    deletion,
    observe::{NamespaceState, Observed, PROVIDER_ID_MISMATCH},
};
use crate::{
    claim::{Binding, Claim, INVALID_CONFIGURATION},
    deadline::wake_at,
    deletion_request,
    metadata::{has_finalizer, is_deleting},
    report::Wait,
    workloads::Access,
};
use jiff::Timestamp;
use slipway_api::well_known::{annotation, finalizer};
use slipway_core::Condition;
use slipway_operator::Next;
use slipway_provider::Node;
use std::time::Duration;

/// How often to ask whether the server of a lost or unready Node still exists.
pub(super) const SERVER_CHECK_PERIOD: Duration = Duration::from_secs(60);

#[derive(Debug, PartialEq)]
pub(super) enum Step {
    /// Writes the finalizer, the placement and a claim, all of which come before the first call to a provider.
    Record(Option<Claim>),
    Provision(Claim),
    /// Asks the provider for the server, and changes nothing.
    Find(Claim),
    SetProviderId(String),
    UpdateNode(Box<Node>),
    Fail {
        reason: &'static str,
        message: String,
    },
    Note(Condition),
    /// Deletes the Machine. The namespace's own sweep of a kind ends at the first object that is protected.
    Delete,
    /// Takes off a set's or a health check's note of a deletion that did not happen.
    DropDeletionRequest,
    FindCause,
    /// Waits for the cache of Nodes to catch up with the server.
    RefreshNodes,
    Drain {
        deadline: Next,
    },
    CheckVolumes {
        deadline: Next,
    },
    DestroyServer(Claim),
    DeleteNodes,
    /// Removes the finalizer. It holds the reason if the server is left behind.
    Release(Option<&'static str>),
    Wait(Wait),
    Rest,
    /// Waits for a connection to come up or fail, without a word in status.
    Leave,
}

pub(super) fn plan(observed: &Observed, now: Timestamp) -> Step {
    if observed.is_paused {
        return Step::Rest;
    }
    if is_deleting(&observed.machine) {
        return deletion::plan(observed, now);
    }
    if observed.namespace == (NamespaceState::Terminating { protector: None }) {
        return Step::Delete;
    }
    if deletion_request::expiry(&observed.machine).is_some_and(|expiry| expiry <= now) {
        return Step::DropDeletionRequest;
    }
    if observed.access == Access::Connecting {
        return Step::Leave;
    }
    let status = &observed.status;
    match &observed.binding {
        Binding::Claimed(_) if !observed.has(annotation::PLACEMENT) || !has_finalizer(observed) => {
            Step::Record(None)
        }
        Binding::Claimed(_) if status.has_failed() => Step::Rest,
        Binding::Claimed(claim) => serve(observed, claim),
        // Nothing was built from a configuration that did not decode, so mending it gives the Machine a fresh start.
        Binding::Claimable(claim)
            if !status.has_failed()
                || status.failure_reason.as_deref() == Some(INVALID_CONFIGURATION) =>
        {
            observed
                .cluster_wait
                .clone()
                .map_or_else(|| Step::Record(Some(claim.clone())), Step::Wait)
        }
        Binding::Invalid(message) if !status.has_failed() && !observed.may_have_server() => {
            Step::Fail {
                reason: INVALID_CONFIGURATION,
                message: message.clone(),
            }
        }
        _ if observed.node.is_some() && !observed.has(annotation::PLACEMENT) => Step::Record(None),
        Binding::Stranded(wait) | Binding::MissingClass(wait) => Step::Wait(wait.clone()),
        Binding::Claimable(_) | Binding::Invalid(_) | Binding::Unclaimed { .. } => Step::Rest,
    }
}

fn serve(observed: &Observed, claim: &Claim) -> Step {
    if let Some(message) = observed.id_mismatch() {
        return Step::Fail {
            reason: PROVIDER_ID_MISMATCH,
            message,
        };
    }
    if let (Some(confirmed), None) = (observed.confirmed_id(), observed.machine.spec.provider_id())
    {
        return Step::SetProviderId(confirmed.to_owned());
    }
    if let Some(node) = observed.own_node() {
        let mut desired = node.clone();
        desired.follow(&observed.machine);
        if desired != *node {
            return Step::UpdateNode(Box::new(desired));
        }
    }
    let is_built = observed.is_built();
    match &observed.cluster_wait {
        _ if observed.learned.has_asked_provider => Step::Rest,
        Some(wait) if !is_built && !observed.has_had_server() => Step::Wait(wait.clone()),
        _ if !is_built => Step::Provision(claim.clone()),
        _ if is_server_in_doubt(observed) => Step::Find(claim.clone()),
        _ => Step::Rest,
    }
}

/// When to look at a resting Machine again, though nothing has changed.
pub(super) fn recheck(observed: &Observed, now: Timestamp) -> Next {
    if observed.is_paused {
        return Next::ON_CHANGE;
    }
    let request =
        deletion_request::expiry(&observed.machine).filter(|_| !is_deleting(&observed.machine));
    let next = request.map_or(Next::ON_CHANGE, |expiry| wake_at(expiry, now));
    let is_served =
        matches!(observed.binding, Binding::Claimed(_)) && !observed.status.has_failed();
    if is_served && is_server_in_doubt(observed) {
        next.or(Next::after(SERVER_CHECK_PERIOD))
    } else {
        next
    }
}

/// A ready Node proves that its server exists, so a healthy fleet costs the provider no calls.
fn is_server_in_doubt(observed: &Observed) -> bool {
    let has_ready_node = observed.node.as_ref().is_some_and(|node| node.is_ready());
    observed.access == Access::Up && observed.has_server() && !has_ready_node
}

pub(super) fn has_finalizer(observed: &Observed) -> bool {
    has_finalizer(&observed.machine, finalizer::MACHINE)
}
