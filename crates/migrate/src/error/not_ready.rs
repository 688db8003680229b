//! What a migration is still waiting for.

/// What a check found while the migration was waiting for the cluster.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum NotReadyError {
    /// The object by which two servers were being compared went away.
    #[error("the object that was looked for has just been deleted")]
    SampleDeleted,
    /// A kind is not served yet.
    #[error("not found")]
    NotServed,
    /// A version that was turned off is still served.
    #[error("{version} is still served")]
    #[non_exhaustive]
    StillServed {
        /// The version.
        version: String,
    },
    /// An old controller's Pod has not stopped.
    #[error("the Pod {pod} still exists")]
    #[non_exhaustive]
    PodRunning {
        /// The Pod's name.
        pod: String,
    },
    /// The API server has not picked up the write lock.
    #[error("the API server does not call it yet")]
    LockNotEnforced,
    /// The manager has not published its CA in its admission webhooks.
    #[error("the webhook registration has no caBundle")]
    NoWebhookCa,
    /// The manager has not published its CA in a CRD's conversion webhook.
    #[error("a CRD has no caBundle")]
    NoConversionCa,
    /// The APIService is not available, or still routes the other way.
    #[error("the APIService {api_service} says {message}")]
    #[non_exhaustive]
    NotRouted {
        /// The APIService's name.
        api_service: String,
        /// The message of its `Available` condition, or null.
        message: serde_json::Value,
    },
    /// Clients still get the copies in place of the originals.
    #[error("the CRDs still answer")]
    CrdsStillAnswer,
    /// Clients do not get a copy yet.
    #[error("{url} does not show the copy")]
    #[non_exhaustive]
    NotTheCopy {
        /// Where it was looked for.
        url: String,
    },
    /// A deleted CRD is not gone yet.
    #[error("it still exists")]
    CrdExists,
}
