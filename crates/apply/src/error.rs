//! Why an object could not be applied.

use kube::core::{Status, response::StatusCause};

/// Why an object could not be applied, compared or deleted. The message does not name the object,
/// so the caller should.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ApplyError {
    /// The object cannot be sent as it is.
    #[error("{0}")]
    Invalid(String),
    /// The object has fields that its kind's schema lacks. This is the client's own check: a server
    /// that checks for itself answers with [`Refused`](Self::Refused).
    #[error("{}", describe_unknown_fields(.paths).join(", "))]
    #[non_exhaustive]
    UnknownFields {
        /// The path of each such field.
        paths: Vec<String>,
    },
    /// The object is a Namespace that is being deleted, so nothing can be created in it.
    #[error("it is being deleted, with all that is in it; apply again once it is gone")]
    NamespaceTerminating,
    /// The object is a CRD that was stored, but another CRD already has one of its names.
    #[error("the server does not serve it: {message}")]
    #[non_exhaustive]
    CrdNameConflict {
        /// The message of its `NamesAccepted` condition.
        message: String,
    },
    /// The server does not serve the kind.
    #[error("the server has no kind {kind:?} in {api_version:?}; is its CRD installed?")]
    #[non_exhaustive]
    UnknownKind {
        /// The object's `apiVersion`.
        api_version: String,
        /// The object's `kind`.
        kind: String,
    },
    /// The kind's group is registered, but its server does not answer.
    #[error("{api_version} is not available: {reason}")]
    #[non_exhaustive]
    Unavailable {
        /// The object's `apiVersion`.
        api_version: String,
        /// What was answered instead.
        reason: String,
    },
    /// Other managers own fields that the object would change. The message names the managers and
    /// the fields.
    #[error("{}", .0.message)]
    Conflict(Box<Status>),
    /// The server refused a request.
    #[error("{}", .0.message)]
    Refused(Box<Status>),
    /// A request got no answer.
    #[error("cannot reach the server")]
    Unreachable(#[source] Box<dyn std::error::Error + Send + Sync>),
    /// The kind's server might take a dry run for a real write.
    #[error("its server is not known to honour a dry run, so none was sent")]
    NoDryRun,
    /// The object was written or deleted, but was not ready or gone in time.
    #[error("gave up waiting: {0}")]
    NotReady(String),
    /// It was not tried, because of an earlier error.
    #[error("skipped after an earlier error")]
    Skipped,
}

impl ApplyError {
    /// The HTTP status, if the server refused.
    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Refused(status) | Self::Conflict(status) => Some(status.code),
            _ => None,
        }
    }

    /// Whether a later attempt may succeed with the same object, because a server or a webhook did
    /// not answer.
    pub fn is_transient(&self) -> bool {
        match self {
            Self::Unreachable(_) | Self::Unavailable { .. } => true,
            Self::Refused(status) => {
                [429, 503, 504].contains(&status.code)
                    || status.message.contains("failed calling webhook")
            }
            _ => false,
        }
    }

    /// Whether the object does not exist, or the server does not even have its kind.
    pub fn is_absent(&self) -> bool {
        self.code() == Some(404) || matches!(self, Self::UnknownKind { .. })
    }

    /// Replaces the message of an error about a Secret. A server that cannot decode an object
    /// quotes the bad value, or even the whole object with its live data.
    pub(crate) fn without_values(self) -> Self {
        let status = match self {
            Self::Refused(status) if [400, 422, 500].contains(&status.code) => status,
            other => return other,
        };
        let mut places = String::new();
        for cause in causes(&status) {
            if !cause.field.is_empty() && cause.field != "patch" {
                places += &format!(" at {}", cause.field);
            }
        }
        let message = format!(
            "the server refused the Secret{places}, in words that may quote its values. Check that \
             each value is a string, that `data` is base64, that no field is misspelt, and that no \
             immutable field changes"
        );
        Self::Refused(
            Status::failure(&message, &status.reason)
                .with_code(status.code)
                .boxed(),
        )
    }

    pub(crate) fn unreachable(error: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self::Unreachable(error.into())
    }
}

/// One message for each unknown field, in the API server's words.
pub(crate) fn describe_unknown_fields(paths: &[String]) -> Vec<String> {
    paths
        .iter()
        .map(|path| format!("unknown field {path:?}"))
        .collect()
}

/// The causes that a refusal lists, each of which is usually about one field.
pub(crate) fn causes(status: &Status) -> &[StatusCause] {
    match &status.details {
        Some(details) => &details.causes,
        None => &[],
    }
}
