//! How a call can fail.

use http::StatusCode;
use slipway_provider::Error;
use std::time::Duration;

/// Why a call has no ordinary result.
pub(crate) enum Failure {
    /// It gets this status and message, and the manager repeats it.
    Refused(StatusCode, String),
    /// It gets the status 429, and the manager pauses for this long.
    Throttled(Duration, String),
    /// It will never work. The protocol says that with the status 200.
    Terminal { reason: String, message: String },
}

impl Failure {
    pub(crate) fn new(status: StatusCode, message: impl ToString) -> Self {
        Self::Refused(status, message.to_string())
    }

    pub(crate) fn bad_request(message: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::Terminal { reason, message } => Self::Terminal { reason, message },
            Error::Throttled {
                retry_after,
                message,
            } => Self::Throttled(retry_after, message),
            error => Self::new(StatusCode::INTERNAL_SERVER_ERROR, error),
        }
    }
}
