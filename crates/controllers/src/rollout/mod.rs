//! What people ask of a deployment's rollout: how far it has come, what came before, and the edits that steer it.
//!
//! It does no I/O. An [`Edit`] holds the patches to send.

mod edit;
mod history;
mod progress;

#[cfg(test)]
mod tests;

pub use edit::{Edit, pause, restart, resume, undo};
pub use history::{History, Revision, read_set};
pub(crate) use progress::overdue;
pub use progress::{Progress, progress};

/// Why a rollout cannot do what was asked.
#[derive(Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// It is paused already.
    #[error("is already paused")]
    AlreadyPaused,
    /// There is no pause to end.
    #[error("is not paused")]
    NotPaused,
    /// The edit would have no effect until the pause ends.
    #[error("is paused; run `slipway rollout resume` first")]
    Paused,
    /// There is no revision but the current one.
    #[error("has no earlier revision in its rollout history")]
    NoHistory,
    /// No set has this number.
    #[error("has no revision {0} in its rollout history")]
    NoSuchRevision(u64),
    /// Another revision is rolling out than the one to follow.
    #[error("is at revision {running}, and not at the desired revision {desired}")]
    OtherRevision {
        /// The one to follow.
        desired: u64,
        /// The one that is rolling out.
        running: u64,
    },
    /// The rollout has stalled.
    #[error("exceeded its progress deadline: {0}")]
    DeadlineExceeded(String),
    /// The edit cannot be put into a patch.
    #[error("cannot be patched: {0}")]
    Unpatchable(String),
}
