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
    /// The request was not sent, because the pause lasts this much longer.
    #[error("has asked for a pause, with Retry-After")]
    Paused(Duration),
    /// The request was not sent, because an earlier one failed for this reason.
    #[error(transparent)]
    Outage(Box<Self>),
}

pub(super) fn transport(error: impl std::error::Error + 'static) -> NoReply {
    // kube's name for any failure of the connection would read as if it were about a Service.
    NoReply::Transport(describe(&error).replacen("ServiceError: ", "", 1))
}
