//! Failures of the switch from the old server to the CRDs.

use super::Error;
use slipway_operator::describe;

/// Why the switch from the old server to the CRDs is not safe.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CutOverError {
    /// Clients change objects faster than those can be copied.
    #[error(
        "the source is written faster than it can be copied, with {backlog} objects still to do. \
         It was not cut over. Stop its busiest writers with --scale-down, and run this again"
    )]
    #[non_exhaustive]
    CannotCatchUp {
        /// How many objects the last round of copying had to write.
        backlog: usize,
    },
    /// The old server cannot be asked for the writes that it finished while no run was watching.
    #[error(
        "the CRDs serve, but the old server may have finished writes that they lack, and it cannot \
         be asked ({cause}). Start it and run this again or, to do without them, pass \
         --quiet-period=0s"
    )]
    #[non_exhaustive]
    LateWritesUnknown {
        /// What went wrong.
        cause: Box<Error>,
    },
    /// The old server has come back without most of its objects. This is the cause of a
    /// [`LateWritesUnknown`](Self::LateWritesUnknown).
    #[error("most of its objects are gone, so it may have lost its data")]
    SourceEmptied,
    /// The APIService was pointed away from the CRDs after the cut-over.
    #[error("the CRDs no longer serve the group ({cause}); roll back")]
    #[non_exhaustive]
    Rerouted {
        /// What showed it.
        cause: Box<Error>,
    },
}

/// How the watch on the old server ended. A run opens it again a few times before it reports this.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum WatchError {
    /// The request could not be built.
    #[error("lost the watch on the old server: {cause}")]
    #[non_exhaustive]
    InvalidRequest {
        /// What went wrong.
        cause: http::Error,
    },
    /// The request failed.
    #[error("lost the watch on the old server: {}", describe(.cause.as_ref()))]
    #[non_exhaustive]
    Start {
        /// What went wrong.
        cause: Box<kube::Error>,
    },
    /// One kind's stream ended.
    #[error("lost the watch on the old server: it stopped sending {plural}")]
    #[non_exhaustive]
    Closed {
        /// The kind's plural.
        plural: String,
    },
    /// An event does not decode.
    #[error("lost the watch on the old server: it sent something that is not JSON")]
    NotJson,
    /// The server sent an error in place of a change.
    #[error("lost the watch on the old server: it sent the error {message}")]
    #[non_exhaustive]
    ErrorEvent {
        /// The error's `message`, or null.
        message: serde_json::Value,
    },
}
