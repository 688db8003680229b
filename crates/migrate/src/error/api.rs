//! Failures of requests to the API server.

use http::Method;
use slipway_apply::RequestError;
use slipway_operator::describe;
use tokio::task::JoinError;

/// A failure to talk to the API server.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ApiError {
    /// No client can be built from the configuration.
    #[error("{}", describe(.cause.as_ref()))]
    #[non_exhaustive]
    Client {
        /// What went wrong.
        cause: Box<kube::Error>,
    },
    /// A request failed, after any retries.
    #[error("{method} {path}: {}", request_failure(.cause))]
    #[non_exhaustive]
    Request {
        /// Its method.
        method: Method,
        /// Its path, without the query.
        path: String,
        /// What went wrong.
        cause: RequestError,
    },
    /// An item of a list is not a JSON object, or nests too deeply.
    #[error("one of the {resource} cannot be read: {cause}")]
    #[non_exhaustive]
    UnreadableItem {
        /// What was listed, as `PLURAL.GROUP`.
        resource: String,
        /// What went wrong.
        cause: serde_json::Error,
    },
    /// The task that fetched a page of a list panicked or was cancelled.
    #[error(transparent)]
    Task(JoinError),
}

/// kube's message for a transport error is vague, so that one is shown with its causes.
fn request_failure(error: &RequestError) -> String {
    match error {
        RequestError::Transport(error) => describe(error.as_ref()),
        error => error.to_string(),
    }
}
