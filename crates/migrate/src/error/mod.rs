//! Why a migration stopped: one enum for each concern, gathered in [`Error`].
//!
//! A field named `cause` is part of its variant's message. It is not also returned as the `source`,
//! so that a report of the whole chain does not print it twice.

mod api;
mod copy;
mod cut_over;
mod destination;
mod etcd;
mod input;
mod not_ready;
mod openapi;
mod precondition;
mod source;
mod stored;

pub use api::ApiError;
pub use copy::CopyError;
pub use cut_over::{CutOverError, WatchError};
pub use destination::{DestinationError, InvalidCrd};
pub use etcd::EtcdError;
pub use input::{DeclinedError, InputError};
pub use not_ready::NotReadyError;
pub use openapi::OpenApiError;
pub use precondition::PreconditionError;
pub use source::SourceError;
pub use stored::{BackupError, StateError};

use slipway_operator::{InstallError, leader::LeaseError};
use std::fmt::Display;

/// How many items a message lists before it only counts the rest.
const MAX_LISTED: usize = 10;

/// Why a migration stopped. Whatever the reason, it can be run again or rolled back.
///
/// Each variant stands for one concern, and most hold an enum that says more.
///
/// ```
/// use slipway_migrate::{CopyError, Error};
///
/// fn advice(error: &Error) -> &'static str {
///     match error {
///         Error::Declined(_) => "nothing went wrong",
///         Error::Copy(CopyError::WouldDrop { .. }) => "review the fields in the plan",
///         _ if error.code() == Some(403) => "use a cluster admin's credentials",
///         _ => "run it again, or roll back",
///     }
/// }
/// ```
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An argument is not valid.
    #[error(transparent)]
    Input(#[from] InputError),
    /// A request to the API server failed.
    #[error(transparent)]
    Api(#[from] ApiError),
    /// The source cannot be found or migrated.
    #[error(transparent)]
    Source(#[from] SourceError),
    /// The CRDs do not suit the source, or cannot be applied.
    #[error(transparent)]
    Destination(#[from] DestinationError),
    /// The cluster, or the migration on record in it, does not allow what was asked.
    #[error(transparent)]
    Precondition(#[from] PreconditionError),
    /// The record of the migration cannot be read or written.
    #[error(transparent)]
    State(#[from] StateError),
    /// A backup cannot be read or written.
    #[error(transparent)]
    Backup(#[from] BackupError),
    /// The objects cannot be copied faithfully.
    #[error(transparent)]
    Copy(#[from] CopyError),
    /// The objects cannot be written to etcd.
    #[error(transparent)]
    Etcd(#[from] EtcdError),
    /// The switch from the old server to the CRDs is not safe.
    #[error(transparent)]
    CutOver(#[from] CutOverError),
    /// The watch that would show late writes to the source ended.
    #[error(transparent)]
    Watch(#[from] WatchError),
    /// CRDs cannot be generated.
    #[error(transparent)]
    OpenApi(#[from] OpenApiError),
    /// The admin did not say yes.
    #[error(transparent)]
    Declined(#[from] DeclinedError),
    /// Something is not ready yet. It is usually the cause of a [`Timeout`](Self::Timeout).
    #[error(transparent)]
    NotReady(#[from] NotReadyError),
    /// Something was not ready within [`Options::timeout`](crate::Options::timeout).
    #[error("gave up waiting for {what}: {cause}")]
    #[non_exhaustive]
    Timeout {
        /// What was waited for.
        what: String,
        /// The result of the last check.
        cause: Box<Error>,
    },
    /// Another run is at work, or may be by now.
    #[error("only one migration may run at a time")]
    Lease(#[from] LeaseError),
    /// The operator could not be installed or removed.
    #[error(transparent)]
    Install(#[from] InstallError),
}

impl Error {
    /// The HTTP status, if this is a request that the server answered with an error.
    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Api(ApiError::Request { cause, .. }) => cause.code(),
            _ => None,
        }
    }
}

/// Joins the first few items, and counts the rest.
pub(crate) fn summarize(items: impl IntoIterator<Item = impl Display>) -> String {
    slipway_core::list_up_to(MAX_LISTED, "; ", items)
}
