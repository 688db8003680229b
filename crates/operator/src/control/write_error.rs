//! The ways in which a write fails.

use kube::core::Status;

type Cause = Box<dyn std::error::Error + Send + Sync>;

/// Why a [`Writer`](crate::Writer)'s write or check failed.
///
/// A reconcile can pass any of these on with `?`.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum WriteError {
    /// The object has changed or was deleted since it was read.
    ///
    /// This is routine. The reconcile is repeated with the newer object, and no warning is logged.
    #[error("the object has changed since it was read")]
    Outdated,
    /// The server answered with an error.
    #[error("{}", .0.message)]
    Refused(Box<Status>),
    /// No usable answer came, so the write may or may not have happened.
    #[error("the request failed")]
    Unanswered(#[source] Cause),
}

impl WriteError {
    /// Whether this is [`Outdated`](Self::Outdated), which only calls for a new plan.
    pub fn is_outdated(&self) -> bool {
        matches!(self, Self::Outdated)
    }

    pub(super) fn unanswered(error: impl Into<Cause>) -> Self {
        Self::Unanswered(error.into())
    }

    pub(super) fn undecodable() -> Self {
        Self::unanswered("the server's reply does not decode")
    }

    pub(super) fn is_conflict_or_not_found(&self) -> bool {
        matches!(self, Self::Refused(status) if status.is_conflict() || status.is_not_found())
    }

    /// Whether the server may now hold something that the cache does not.
    pub(super) fn cache_may_be_behind(&self) -> bool {
        match self {
            Self::Refused(status) => status.code >= 500 || status.is_already_exists(),
            Self::Outdated | Self::Unanswered(_) => true,
        }
    }
}
