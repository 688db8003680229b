//! What is wrong with the source.

use super::Error;

/// Why the source cannot be found or migrated.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SourceError {
    /// Nothing serves the group.
    #[error("the cluster does not serve the group {group}")]
    #[non_exhaustive]
    NotServed {
        /// The API group.
        group: String,
    },
    /// The old server does not answer discovery.
    #[error("the server behind {api_service} does not answer: {cause}")]
    #[non_exhaustive]
    Unavailable {
        /// The APIService's name.
        api_service: String,
        /// What went wrong.
        cause: Box<Error>,
    },
    /// The old server has no kind that it stores.
    #[error("the server behind {api_service} stores no kind, so no CRD can take its place")]
    #[non_exhaustive]
    NoKinds {
        /// The APIService's name.
        api_service: String,
    },
    /// The old server may keep its objects under the CRDs' etcd keys, and they cannot be adopted.
    #[error(
        "the old server may store its objects under the CRDs' own etcd keys: {reason}. No object \
         was changed. Run `migrate rollback`, which leaves the CRDs unserved. Never delete them, \
         since that deletes whatever is under their keys"
    )]
    #[non_exhaustive]
    SharedKeys {
        /// What was found.
        reason: String,
    },
    /// An older CRD stores a version that the destination lacks, or that the other older CRDs do
    /// not store.
    #[error("the CRD {crd} stores {version}, which cannot be converted")]
    #[non_exhaustive]
    Unconvertible {
        /// The CRD's name.
        crd: String,
        /// The version that it stores.
        version: String,
    },
}
