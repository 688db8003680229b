//! The steps that the planner chooses from, and what follows once one has been executed.

use crate::{claim::Claim, report::Wait};
use slipway_core::Condition;
use slipway_operator::Next;
use slipway_provider::Node;
use std::time::Duration;

/// How often to repeat a question to the provider when no watch would show that its answer changed.
pub(super) const SERVER_CHECK_PERIOD: Duration = Duration::from_secs(60);

/// One thing to do for a Machine.
#[derive(Debug, PartialEq)]
pub(super) enum Step {
    /// Writes the finalizer, the placement and a claim. All three must be on the Machine before a
    /// provider builds anything for it.
    Record(Option<Claim>),
    /// Has the provider create the server, or finish setting it up.
    Provision(Claim),
    /// Asks the provider for the server, and changes nothing.
    FindServer(Claim),
    /// Renews or revokes the server's bootstrap token.
    Token(TokenAction),
    /// Copies the server's ID into `spec.providerID`.
    SetProviderId(String),
    /// Writes this version of one of the Machine's Nodes.
    UpdateNode(Box<Node>),
    /// Marks the Machine as failed.
    Fail {
        reason: &'static str,
        message: String,
    },
    /// Sets a condition in the status that the reconcile writes at its end.
    SetCondition(Condition),
    /// Deletes the Machine because its namespace is being deleted. The namespace controller cannot
    /// be relied on for that: it gives up on a kind at the first object that is protected.
    Delete,
    /// Removes the annotation by which a set or a health check announced a deletion that then did
    /// not happen.
    DropDeletionRequest,
    /// Asks the API server why the Machine is being deleted.
    FindCause,
    /// Waits for the cache of Nodes to catch up with the API server.
    RefreshNodes,
    /// Evicts the Pods on the Machine's Nodes. `deadline` is when the drain times out.
    Drain { deadline: Next },
    /// Checks that the volumes of the evicted Pods have detached.
    CheckVolumes { deadline: Next },
    /// Has the provider delete the server.
    DestroyServer(Claim),
    /// Deletes the Machine's Nodes, and then removes its finalizer.
    DeleteNodes,
    /// Removes the finalizer. There is a reason if the server is left running.
    RemoveFinalizer {
        abandoned_because: Option<&'static str>,
    },
    /// Ends the reconcile, and reports what the Machine is waiting for.
    Wait(Wait),
    /// Ends the reconcile, and reports the status.
    NothingToDo,
    /// Ends the reconcile without a status. The workload cluster is still being connected to, so
    /// nothing is known about the Node.
    SkipStatus,
}

/// What to do with a Machine's token.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum TokenAction {
    Renew,
    Revoke,
    /// Revokes it because the namespace is not trusted. That may change, so this is not final.
    Withdraw,
}

/// What the reconcile does after a step.
pub(super) enum Flow {
    /// Observe again, and plan the next step.
    Continue,
    /// Write the status. It says what the Machine is waiting for, if that is more than its Node.
    Stop(Option<Wait>),
    /// Write no status, because the Machine is gone or nothing is known about it yet.
    SkipStatus,
}
