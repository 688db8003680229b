//! The errors in describing an installation.

/// Why an [`Installation`](crate::Installation) cannot be made as asked.
///
/// Each message is written for the admin who gave the value.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum InstallationError {
    /// The webhook URL is not one that the API server accepts.
    #[error("{0:?} is not a webhook URL of the form https://HOST:PORT")]
    BadUrl(String),
    /// The namespace's name is malformed.
    #[error(
        "{0:?} is not a namespace name: use at most 63 lowercase letters, digits and inner '-'"
    )]
    BadNamespace(String),
    /// The image's name is malformed.
    #[error("{0:?} is not an image name")]
    BadImage(String),
    /// A setting does not exist, or has a value that it cannot take.
    #[error("the setting {0}")]
    BadSetting(String),
    /// The text is not a Kubernetes version.
    #[error("{0:?} is not a Kubernetes version such as 1.34")]
    BadVersion(String),
    /// The Kubernetes release lacks what CRDs with conversion webhooks need.
    #[error("Kubernetes {found} is too old; the oldest supported release is {oldest}")]
    TooOld {
        /// The release in question, such as `1.16`.
        found: String,
        /// The oldest release that works.
        oldest: String,
    },
}
