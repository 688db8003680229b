//! What can go wrong.

use std::{io, path::Path, process::ExitStatus, time::Duration};

/// A failure to install, start or reach a program. Each message is complete: it includes its cause.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(
    missing_docs,
    reason = "each field is explained by the message that shows it"
)]
pub enum Error {
    /// The Kubernetes version asked for is malformed or too old.
    #[error("cannot run Kubernetes {0:?}: give a version from 1.17 on, such as 1.34 or 1.34.3")]
    Version(String),

    /// The programs were not found, and there is no way to install them here.
    #[error(
        "cannot install Kubernetes: {0}. Point KUBEBUILDER_ASSETS at a folder that holds etcd, kube-apiserver, \
         kube-controller-manager and kubectl"
    )]
    Install(String),

    /// A download was refused or broke off.
    #[error("cannot download {url}: {reason}")]
    Download { url: String, reason: String },

    /// A download is not the file that its project published.
    #[error("{url} has the SHA-256 checksum {actual}, but {expected} was published")]
    Checksum {
        url: String,
        expected: String,
        actual: String,
    },

    /// A server or an installer failed.
    #[error("{program} ended ({status}). From its log:\n{log_excerpt}")]
    Exited {
        program: String,
        status: ExitStatus,
        log_excerpt: String,
    },

    /// A server kept running, but never became ready.
    #[error("{program} was not ready after {waited:?}: {reason}. From its log:\n{log_excerpt}")]
    NotReady {
        program: String,
        waited: Duration,
        reason: String,
        log_excerpt: String,
    },

    /// A key or a certificate could not be made.
    #[error("cannot issue a certificate: {0}")]
    Certificate(String),

    /// A client could not be built.
    #[error("cannot build a Kubernetes client: {0}")]
    Client(String),

    /// The API server did not do what it was asked.
    #[error("cannot {0}")]
    Request(String),

    /// The operating system refused an operation.
    #[error("cannot {action}: {cause}")]
    Io { action: String, cause: io::Error },
}

impl Error {
    /// For `map_err`. The action completes "cannot …".
    pub(crate) fn io(action: impl Into<String>) -> impl FnOnce(io::Error) -> Self {
        |cause| Self::Io {
            action: action.into(),
            cause,
        }
    }

    /// For `map_err`, where the action is a verb and a path.
    pub(crate) fn file(verb: &str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io {
            action: format!("{verb} {}", path.display()),
            cause,
        }
    }
}
