//! Why a rollout command fails.

use slipway_core::ConversionError;

/// Why a rollout cannot do what was asked.
///
/// Each message completes a sentence that starts with the deployment's name.
#[derive(Debug, thiserror::Error)]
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
    /// The edited deployment cannot be converted to v1alpha1.
    #[error("cannot be patched: {0}")]
    Conversion(ConversionError),
    /// The edit cannot be put into a JSON patch.
    #[error("cannot be patched: {0}")]
    InvalidPatch(serde_json::Error),
}

/// A listed MachineSet that does not decode.
#[derive(Debug, thiserror::Error)]
#[error("MachineSet {name:?}: {cause}")]
#[non_exhaustive]
pub struct DecodeSetError {
    /// The set's name.
    pub name: String,
    /// What is wrong with it.
    pub cause: serde_json::Error,
}
