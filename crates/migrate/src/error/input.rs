//! Arguments that are not valid, and questions that the admin declined.

/// An argument that is not valid.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum InputError {
    /// The group is not a DNS subdomain with a dot in it.
    #[error("{group:?} is not the name of an API group, such as cluster.k8s.io")]
    #[non_exhaustive]
    Group {
        /// The text that was given.
        group: String,
    },
    /// The text does not name a Deployment or a StatefulSet.
    #[error("{text:?} is not NAMESPACE/NAME, or statefulset/NAMESPACE/NAME")]
    #[non_exhaustive]
    OldController {
        /// The text that was given.
        text: String,
    },
    /// The text does not name a [`Risk`](crate::Risk).
    #[error("{text:?} is not a risk. The risks are {}", .names.join(", "))]
    #[non_exhaustive]
    Risk {
        /// The text that was given.
        text: String,
        /// The names that there are.
        names: Vec<&'static str>,
    },
}

/// The step that the admin did not agree to.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum DeclinedError {
    /// The switch from the old server to the CRDs.
    #[error("not confirmed, so the old server still serves. Run this again to go on, or roll back")]
    CutOver,
    /// The upgrade of older CRDs in place.
    #[error("not confirmed, so the CRDs are as they were. Run this again to go on, or roll back")]
    Upgrade,
    /// The release of the controllers after a restore.
    #[error("not confirmed, so they stay locked. Run this again to go on, or roll back")]
    Release,
    /// A rollback.
    #[error("not confirmed, so nothing was changed")]
    Rollback,
}
