//! Why an object could not be applied.

/// Why an object could not be applied.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ApplyError {
    /// The object does not say what it is.
    #[error("an object has no {0}")]
    Missing(&'static str),
    /// The server does not serve the kind.
    #[error("the server has no kind {kind:?} in {api_version:?}")]
    UnknownKind {
        /// The object's `apiVersion`.
        api_version: String,
        /// The object's `kind`.
        kind: String,
    },
    /// The server refused a request.
    #[error("{subject}: {}", status.message)]
    Refused {
        /// What the request was about.
        subject: String,
        /// The server's answer.
        status: Box<kube::core::Status>,
    },
    /// A request got no answer.
    #[error("{subject}: cannot reach the server")]
    Unreachable {
        /// What the request was about.
        subject: String,
        /// The client's error.
        source: Box<kube::Error>,
    },
    /// The server took a CRD, but does not serve it.
    #[error("{subject} was not established: {reason}")]
    NotEstablished {
        /// The CRD.
        subject: String,
        /// What its conditions say.
        reason: String,
    },
}

impl ApplyError {
    pub(crate) fn request(subject: &str, error: kube::Error) -> Self {
        let subject = subject.to_owned();
        match error {
            kube::Error::Api(status) => Self::Refused { subject, status },
            error => Self::Unreachable { subject, source: Box::new(error) },
        }
    }
}
