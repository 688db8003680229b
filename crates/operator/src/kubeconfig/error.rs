//! Why a kubeconfig cannot be used.

use kube::config::KubeconfigError;
use std::path::PathBuf;

/// Why a kubeconfig cannot be used.
///
/// No message quotes a credential, so it is safe to log one or to put it in a status.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// None of the files exists.
    #[error("there is no kubeconfig at {0}")]
    NotFound(String),
    /// A file is not a kubeconfig.
    #[error("{} is not a kubeconfig: see line {line}", path.display())]
    #[non_exhaustive]
    Syntax {
        /// The file.
        path: PathBuf,
        /// The line at which the parser stopped.
        line: u64,
    },
    /// A file cannot be read, or lacks the context, the cluster or its server.
    #[error(transparent)]
    Load(#[from] KubeconfigError),
    /// A value cannot be used.
    #[error("{field} {problem}")]
    #[non_exhaustive]
    Value {
        /// The field, or the environment variable.
        field: &'static str,
        /// What is wrong with it, and how to fix it.
        problem: String,
    },
}

impl Error {
    /// Whether no cluster was chosen at all, as opposed to one that cannot be used.
    ///
    /// Only then is it safe to fall back to the Pod's service account.
    pub fn names_no_cluster(&self) -> bool {
        matches!(
            self,
            Self::NotFound(_) | Self::Load(KubeconfigError::CurrentContextNotSet)
        )
    }

    pub(super) fn value(field: &'static str, problem: impl Into<String>) -> Self {
        Self::Value {
            field,
            problem: problem.into(),
        }
    }
}
