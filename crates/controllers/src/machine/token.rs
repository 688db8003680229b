//! Keeps a server's bootstrap token alive until its Node has joined, and no longer.
//!
//! The token is made with the user data, in the provider's `create`. The condition `Joined` records
//! that it has been revoked, so a Machine that is running costs no request.

use super::{observed::Observed, step::TokenAction};
use crate::{metadata::is_deleting, workloads::Access};
use kube::Client;
use slipway_api::{records::control_plane_of, well_known::condition::JOINED};
use slipway_core::Condition;
use slipway_operator::Key;
use slipway_provider::bootstrap::token;

const REVOKED: &str = "TokenRevoked";
const REQUEST_FAILED: &str = "RequestFailed";

/// What the token needs, whether or not that has been tried in this reconcile.
pub(super) fn due(observed: &Observed) -> Option<TokenAction> {
    // A member of a ControlPlane gets its token with its hand-over.
    if !observed.uses_cloud_init
        || control_plane_of(&observed.machine).is_some()
        || observed.access != Access::Up
        || observed.has_reason(JOINED, REVOKED)
    {
        return None;
    }
    if observed.has_own_nodes() || observed.status.has_failed() || is_deleting(&observed.machine) {
        return Some(TokenAction::Revoke);
    }
    // A `create` that is pending, or got no answer, has handed out a token too.
    if observed.is_untrusted {
        return Some(TokenAction::Withdraw);
    }
    observed.has_server().then_some(TokenAction::Renew)
}

/// Whether the token needs another look soon, even if nothing changes.
pub(super) fn needs_recheck(observed: &Observed) -> bool {
    match due(observed) {
        Some(TokenAction::Withdraw) => observed.has_reason(JOINED, REQUEST_FAILED),
        action => action.is_some(),
    }
}

/// The action to take now. Each is tried once in a reconcile.
pub(super) fn plan(observed: &Observed) -> Option<TokenAction> {
    due(observed).filter(|action| observed.learned.token_action != Some(*action))
}

/// Takes the action, and sets the condition. A failure holds up nothing else, least of all a
/// deletion, since the token soon expires by itself.
pub(super) async fn execute(action: TokenAction, observed: &mut Observed, workload: &Client) {
    let machine = Key::of(&observed.machine);
    let outcome = match action {
        TokenAction::Revoke => token::revoke(workload, &machine)
            .await
            .map(|()| (REVOKED, "")),
        TokenAction::Withdraw => token::revoke(workload, &machine).await.map(|()| {
            (
                "NamespaceNotTrusted",
                "its bootstrap token is revoked, so the server cannot join",
            )
        }),
        TokenAction::Renew => token::renew(workload, &machine).await.map(|exists| {
            if exists {
                ("WaitingForNode", "the server has a bootstrap token")
            } else {
                (
                    "TokenExpired",
                    "its bootstrap token is gone, so the server cannot join",
                )
            }
        }),
    };

    let has_joined = observed.has_own_nodes();
    observed.learned.token_action = Some(action);
    // The next `create` gets a new token, and until then `Ready` says what is wrong.
    if action == TokenAction::Withdraw && outcome.is_ok() && !observed.has_server() {
        observed.status.conditions.remove(JOINED);
        return;
    }
    observed.set_condition(match outcome {
        Ok((reason, message)) => Condition::new(JOINED, has_joined, reason, message),
        Err(error) => Condition::new(JOINED, has_joined, REQUEST_FAILED, error.to_string()),
    });
}
