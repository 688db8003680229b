//! How a call to a provider ends.

use futures::future::BoxFuture;
use slipway_operator::{WriteError, describe};
use std::time::Duration;

/// What a call to a provider of any type returns.
pub(crate) type Answer<'a, T> = BoxFuture<'a, Result<T, Error>>;

/// The result of a call to a provider that did not fail: either its work is done, or it should be
/// called again.
#[derive(Clone, Debug, PartialEq)]
pub enum Progress<T> {
    /// The work is finished.
    Done(T),
    /// The work goes on. Return this instead of waiting, which would hold a worker.
    Pending {
        /// When to ask again.
        retry_after: Duration,
        /// What it waits for. This shows in the object's status, and each change costs a write, so
        /// it should not change with every call.
        message: String,
    },
}

impl<T> Progress<T> {
    /// Asks to be called again after a time.
    pub fn pending(retry_after: Duration, message: impl Into<String>) -> Self {
        Self::Pending {
            retry_after,
            message: message.into(),
        }
    }
}

/// A call to a provider that failed.
///
/// Its text goes into status, events and logs, so keep secrets out of it. `?` turns a
/// [`kube::Error`] or a [`WriteError`] into a retryable one.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// It may work later. The call is repeated, with growing pauses.
    #[error("{0}")]
    Retryable(String),
    /// The cloud wants fewer calls. The call is repeated after a pause that does not grow.
    #[error("{message}")]
    Throttled {
        /// The least time until the next call.
        retry_after: Duration,
        /// The error, for people.
        message: String,
    },
    /// It will never work, so the object is marked as failed. The provider is not called again
    /// until the object is deleted or, for a Cluster, until its spec changes.
    #[error("{message}")]
    Terminal {
        /// One CamelCase word, such as `InvalidConfiguration`, `InsufficientResources` or
        /// `CreateError`.
        reason: String,
        /// The error, for people.
        message: String,
    },
}

impl Error {
    /// The longest pause that a throttled call gets, whatever it asks for.
    pub const MAX_RETRY_AFTER: Duration = Duration::from_secs(300);

    /// An error that may go away if the call is repeated.
    pub fn retryable(message: impl ToString) -> Self {
        Self::Retryable(message.to_string())
    }

    /// An error that goes away if the call is repeated after this long.
    pub fn throttled(retry_after: Duration, message: impl ToString) -> Self {
        Self::Throttled {
            retry_after,
            message: message.to_string(),
        }
    }

    /// An error that repeating the call would not cure. `reason` is one CamelCase word.
    pub fn terminal(reason: &str, message: impl ToString) -> Self {
        Self::Terminal {
            reason: reason.to_owned(),
            message: message.to_string(),
        }
    }

    /// The terminal error for an object that asks for something impossible.
    pub fn invalid(message: impl ToString) -> Self {
        Self::terminal("InvalidConfiguration", message)
    }
}

impl From<kube::Error> for Error {
    fn from(error: kube::Error) -> Self {
        Self::Retryable(describe(&error))
    }
}

impl From<WriteError> for Error {
    fn from(error: WriteError) -> Self {
        Self::Retryable(describe(&error))
    }
}
