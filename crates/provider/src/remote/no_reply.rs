//! How a request can fail before the provider has answered it.

use slipway_operator::describe;
use std::time::Duration;

/// Why a request got no whole reply.
#[derive(Clone, Debug, thiserror::Error)]
pub(super) enum NoReply {
    #[error("has a Secret that {0}")]
    Secret(String),
    #[error("cannot be reached: {0}")]
    Transport(String),
    #[error("did not answer in {} s", .0.as_secs())]
    Timeout(Duration),
    #[error("sent a reply of more than {} MiB", .0 >> 20)]
    TooLarge(usize),
    #[error("has asked for a pause, with Retry-After")]
    Paused,
    /// The request was not sent, because an earlier one failed for this reason.
    #[error(transparent)]
    Outage(Box<Self>),
}

pub(super) fn transport(error: impl std::error::Error + 'static) -> NoReply {
    NoReply::Transport(describe(&error))
}
