//! Why a migration stopped.

use slipway_operator::{InstallError, LeaseError};
use std::{fmt::Display, io, path::PathBuf};

/// How many items a message lists before it only counts.
const MAX_LISTED: usize = 10;

/// Why a migration stopped. Whatever the reason, it can be run again or rolled back.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A request failed.
    #[error("{request}: {reason}")]
    #[non_exhaustive]
    Request {
        /// Its method and path.
        request: String,
        /// The HTTP status, if there was an answer.
        code: Option<u16>,
        /// What went wrong.
        reason: String,
    },
    /// The input or the cluster is not fit for what was asked.
    #[error("{0}")]
    Unfit(String),
    /// The copies would lack fields that the source has.
    #[error(
        "these fields would be dropped: {0}. To go on without them, pass --accept-dropped-fields"
    )]
    #[non_exhaustive]
    WouldDrop(String),
    /// Somebody keeps writing to the source.
    #[error("the source will not go quiet, so it was not cut over. {0}")]
    #[non_exhaustive]
    NotQuiet(String),
    /// The watch that would show late writes to the source ended.
    #[error("lost the watch on the old server: {0}")]
    LostWatch(String),
    /// The copies differ from the source.
    #[error("the copies differ from the source: {0}")]
    #[non_exhaustive]
    Mismatch(String),
    /// Something did not come about in time.
    #[error("gave up waiting for {0}")]
    Timeout(String),
    /// The admin did not say yes.
    #[error("not confirmed, so {0}")]
    Declined(&'static str),
    /// A backup could not be written or read.
    #[error("cannot use the backup {}", path.display())]
    #[non_exhaustive]
    Backup {
        /// The file.
        path: PathBuf,
        /// The reason.
        source: io::Error,
    },
    /// Another run is at work, or may be by now.
    #[error("only one migration may run at a time")]
    Lease(#[from] LeaseError),
    /// The destination could not be installed or removed.
    #[error(transparent)]
    Install(#[from] InstallError),
}

impl Error {
    pub(crate) fn code(&self) -> Option<u16> {
        if let Self::Request { code, .. } = self {
            *code
        } else {
            None
        }
    }
}

pub(crate) fn listed(items: impl IntoIterator<Item = impl Display>) -> String {
    slipway_core::list_up_to(MAX_LISTED, "; ", items)
}
