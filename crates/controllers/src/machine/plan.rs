//! Picks the next step for a Machine. These are pure functions.

use super::{
    deletion,
    observed::{NamespaceState, Observed, PROVIDER_ID_MISMATCH},
    step::{SERVER_CHECK_PERIOD, Step},
    token,
};
use crate::{
    claim::{Binding, Claim, INVALID_CONFIGURATION},
    deadline::wake_at,
    deletion_request,
    metadata::is_deleting,
    report::Wait,
    workloads::Access,
};
use jiff::Timestamp;
use slipway_api::well_known::{annotation, label};
use slipway_operator::Next;

pub(super) fn plan(observed: &Observed, now: Timestamp) -> Step {
    if observed.is_paused {
        return Step::NothingToDo;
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
        return Step::SkipStatus;
    }

    let has_placement = observed.has_annotation(annotation::PLACEMENT);
    let has_failed = observed.status.has_failed();
    // Nothing was built from a configuration that did not decode, so correcting it gives the
    // Machine a fresh start. Any other failure is final.
    let may_start =
        !has_failed || observed.status.failure_reason.as_deref() == Some(INVALID_CONFIGURATION);

    match &observed.binding {
        Binding::Claimed(_) if !has_placement || !observed.has_finalizer() => Step::Record(None),
        Binding::Claimed(_) if has_failed => {
            token::plan(observed).map_or(Step::NothingToDo, Step::Token)
        }
        Binding::Claimed(claim) => plan_claimed(observed, claim),
        Binding::Claimable(claim) if may_start => match &observed.cluster_wait {
            Some(wait) => Step::Wait(wait.clone()),
            None => Step::Record(Some(claim.clone())),
        },
        Binding::Invalid(message) if !has_failed && !observed.may_have_server() => Step::Fail {
            reason: INVALID_CONFIGURATION,
            message: message.clone(),
        },
        _ if observed.node.is_some() && !has_placement => Step::Record(None),
        Binding::Unusable(wait) | Binding::MissingClass(wait) => Step::Wait(wait.clone()),
        Binding::Claimable(_) | Binding::Invalid(_) | Binding::Unclaimed { .. } => {
            Step::NothingToDo
        }
    }
}

/// The next step for a Machine that one of our providers has claimed, and that has not failed.
fn plan_claimed(observed: &Observed, claim: &Claim) -> Step {
    if let Some(message) = observed.id_mismatch() {
        return Step::Fail {
            reason: PROVIDER_ID_MISMATCH,
            message,
        };
    }
    if let Some(confirmed) = observed.confirmed_id()
        && observed.machine.spec.provider_id().is_none()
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

    // This comes before the provider is asked, so that no token expires because that is down.
    if let Some(action) = token::plan(observed) {
        return Step::Token(action);
    }

    // The provider is asked at most once in a reconcile.
    if observed.learned.has_asked_provider {
        return Step::NothingToDo;
    }
    if !observed.is_provisioned() {
        return match observed
            .cluster_wait
            .clone()
            .or_else(|| trust_wait(observed))
        {
            Some(wait) if !observed.has_had_server() => Step::Wait(wait),
            _ => Step::Provision(claim.clone()),
        };
    }
    if is_server_in_doubt(observed) {
        return Step::FindServer(claim.clone());
    }
    Step::NothingToDo
}

/// A Machine's author can read its user data, on the server or at the cloud. With the token in it
/// they can act as any Node, and in the manager's own cluster so reach the manager's own rights.
fn trust_wait(observed: &Observed) -> Option<Wait> {
    if !observed.uses_cloud_init || !observed.is_untrusted {
        return None;
    }
    let message = format!(
        "its Node would join the manager's own cluster; to allow that, a cluster admin labels its \
         namespace {}=true",
        label::JOINS_MANAGEMENT_CLUSTER
    );
    Some(Wait::new("NamespaceNotTrusted", message))
}

/// When to reconcile the Machine again, even if nothing changes.
pub(super) fn recheck(observed: &Observed, now: Timestamp) -> Next {
    let mut next = Next::ON_CHANGE;
    if observed.is_paused {
        return next;
    }

    if let Some(expiry) = deletion_request::expiry(&observed.machine)
        && !is_deleting(&observed.machine)
    {
        next = wake_at(expiry, now);
    }
    let is_claimed = matches!(observed.binding, Binding::Claimed(_));
    let is_in_doubt = is_claimed && !observed.status.has_failed() && is_server_in_doubt(observed);
    if is_in_doubt || token::needs_recheck(observed) {
        next = next.or(Next::after(SERVER_CHECK_PERIOD));
    }
    next
}

/// Whether to ask the provider if the server still exists. A ready Node proves that it does, so
/// healthy Machines cost the provider no calls.
fn is_server_in_doubt(observed: &Observed) -> bool {
    let has_ready_node = observed.node.as_ref().is_some_and(|node| node.is_ready());
    observed.access == Access::Up && observed.has_server() && !has_ready_node
}
