//! Why a move did not begin, or stopped.

use slipway_api::well_known::annotation::MOVING;
use slipway_apply::RequestError;
use slipway_core::list_up_to;
use slipway_framework::commands::output::plain;
use slipway_operator::{InstallError, leader::LeaseError};
use std::{fmt, time::Duration};

/// How many objects or obstacles a message names.
pub(super) const MAX_LISTED: usize = 10;

/// One of the two management clusters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// The cluster that the objects leave.
    Source,
    /// The cluster that they go to.
    Target,
}

impl fmt::Display for Side {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Source => "the source cluster",
            Self::Target => "the target cluster",
        })
    }
}

/// Why a move did not finish. After any error but [`Refused`](Self::Refused), it may be under way.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum MoveError {
    /// The checks failed, and no object was paused or copied.
    #[error("nothing was moved, because:{}", lines(.0))]
    Refused(Vec<Obstacle>),
    /// The move is under way, and something has come up that must be put right first.
    #[error("the move cannot go on, because:{}", lines(.0))]
    Blocked(Vec<Obstacle>),
    /// A manager did not confirm the pause in time.
    #[error(
        "after {}, the manager of {side} has still not paused {}",
        humantime::format_duration(*.timeout),
        list_up_to(MAX_LISTED, ", ", .objects)
    )]
    NotPaused {
        /// The manager's cluster.
        side: Side,
        /// The objects that it has not answered for.
        objects: Vec<String>,
        /// How long the move waited.
        timeout: Duration,
    },
    /// Each time that the objects had been copied, some had changed.
    #[error("something keeps writing to the objects; stop it for as long as the move takes")]
    KeepsChanging,
    /// It is too late to undo the move.
    #[error("the target cluster has the objects already; finish the move, and then move them back")]
    HandedOver,
    /// Another process is at work on this move, or this one lost its Lease.
    #[error("cannot lock the move")]
    Lock(#[from] LeaseError),
    /// Slipway's installation could not be read.
    #[error("cannot tell how Slipway is installed in {0}")]
    Installation(Side, #[source] Box<InstallError>),
    /// A request about a Secret was refused. The server's message is left out, since a webhook may
    /// quote the Secret.
    #[error("cannot {action} in {side}: it answered with HTTP {code}")]
    SecretRefused {
        /// The cluster that it was sent to.
        side: Side,
        /// What it was for.
        action: String,
        /// The HTTP status.
        code: u16,
    },
    /// A request failed.
    #[error("cannot {action} in {side}")]
    Request {
        /// The cluster that it was sent to.
        side: Side,
        /// What it was for, such as "create the Machine a".
        action: String,
        /// The cause.
        source: Box<RequestError>,
    },
}

impl MoveError {
    /// The HTTP status, if a server refused a request.
    pub(super) fn code(&self) -> Option<u16> {
        match self {
            Self::Request { source, .. } => source.code(),
            Self::SecretRefused { code, .. } => Some(*code),
            _ => None,
        }
    }

    /// Whether a write failed because its object has changed, come or gone since it was listed.
    pub(super) fn is_outdated(&self) -> bool {
        matches!(self.code(), Some(404 | 409))
    }
}

/// One reason why the objects cannot move.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's message describes it")]
pub enum Obstacle {
    #[error("the source and the target are the same cluster")]
    SameCluster,
    #[error("the namespace is in another move in {0}, as its ConfigMap slipway-move says")]
    OtherMove(Side),
    #[error("the move is being undone; finish that with --undo")]
    Undoing,
    #[error(
        "the target cluster has lost the move's ConfigMap slipway-move, and perhaps the copies; docs/move.md says how to go on with one cluster"
    )]
    CopiesLost,
    #[error("the namespace is being deleted in {0}")]
    NamespaceDeleted(Side),

    #[error("Slipway is not installed in {0}")]
    NotInstalled(Side),
    #[error("Slipway in {side} is too old, and must be upgraded: {why}")]
    TooOld { side: Side, why: String },
    #[error(
        "the controllers in {side} are idle, since the CRD {crd} has the annotation {annotation}"
    )]
    Idle {
        side: Side,
        crd: String,
        annotation: &'static str,
    },
    #[error("no manager runs the controllers for this namespace in {0}")]
    NoLeader(Side),
    #[error("you may not {verbs} {resource} in {side}")]
    Forbidden {
        side: Side,
        verbs: String,
        resource: String,
    },
    #[error("a dry run failed: {0}")]
    DryRun(String),

    #[error("no provider in the target cluster serves the config of {0}")]
    NoProvider(String),
    #[error("the Provider {0} is not ready in the target cluster")]
    ProviderNotReady(String),
    #[error(
        "{object} is claimed by the provider {provider}, which has another name in the target cluster"
    )]
    ProviderRenamed { object: String, provider: String },

    #[error("{0} is for Nodes of the source cluster itself, which another manager could not reach")]
    JoinsSource(String),
    #[error("{object} belongs to {owner}, which cannot move; remove that owner reference")]
    OwnerStays { object: String, owner: String },
    #[error("the target namespace has {0}; it must have none of Slipway's objects")]
    Occupied(String),
    #[error("the target namespace has {0}, with the annotation {MOVING} from an earlier move")]
    LeftOver(String),
    #[error("the target namespace has {0} already, with other contents")]
    Differs(String),
}

fn lines(obstacles: &[Obstacle]) -> String {
    let lines = obstacles
        .iter()
        .map(|obstacle| format!("\n  {}", plain(&obstacle.to_string())));
    list_up_to(MAX_LISTED, "", lines)
}
