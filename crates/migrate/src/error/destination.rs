//! What is wrong with the destination.

use slipway_apply::ApplyError;
use slipway_operator::describe;

/// Why the CRDs do not suit the source, or cannot be applied.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum DestinationError {
    /// No CRD was given.
    #[error("there is no CRD to migrate to")]
    NoCrds,
    /// One of the given CRDs cannot be used.
    #[error("cannot migrate to {crd:?}: {flaw}")]
    #[non_exhaustive]
    UnusableCrd {
        /// The CRD's name.
        crd: String,
        /// What is wrong with it.
        flaw: InvalidCrd,
    },
    /// The CRDs are not of the group that is being migrated.
    #[error("the CRDs are of the group {found}, not {expected}")]
    #[non_exhaustive]
    OtherGroup {
        /// The CRDs' group.
        found: String,
        /// The migration's group.
        expected: String,
    },
    /// No CRD would serve one of the source's kinds at the URL that its clients use.
    #[error("no CRD serves the source's kind {kind} as {plural} at {version}")]
    #[non_exhaustive]
    KindNotServed {
        /// The kind.
        kind: String,
        /// Its plural at the source.
        plural: String,
        /// The source's version.
        version: String,
    },
    /// CRDs that are upgraded in place have different storage versions.
    #[error("the CRDs must all store the same version")]
    MixedStorageVersions,
    /// The admin asked the operator to stand aside, where it cannot.
    #[error("standing aside needs older CRDs to take over, and an operator that can share them")]
    CannotStandAside,
    /// The operator is to stand aside, and nothing says which subresources the older CRDs had.
    #[error(
        "the older CRDs have been overwritten, so standing aside needs the setting \
         olderSubresources"
    )]
    UnknownSubresources,
    /// The applier could not find out what the API server supports.
    #[error("{}", describe(.cause))]
    #[non_exhaustive]
    Connect {
        /// What went wrong.
        cause: ApplyError,
    },
    /// An object could not be applied.
    #[error("cannot apply {kind:?} {name}: {}", describe(.cause.as_ref()))]
    #[non_exhaustive]
    Apply {
        /// Its kind.
        kind: String,
        /// Its name.
        name: String,
        /// What went wrong.
        cause: Box<ApplyError>,
    },
}

/// What is wrong with a CRD that was given to [`Destination::crds`](crate::Destination::crds).
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum InvalidCrd {
    /// It is of another kind, or of the `v1beta1` API.
    #[error("it is not a CustomResourceDefinition of apiextensions.k8s.io/v1")]
    NotACrd,
    /// It does not decode as a CRD.
    #[error(transparent)]
    Malformed(serde_json::Error),
    /// Its group differs from the first CRD's.
    #[error("its group is not {expected}")]
    #[non_exhaustive]
    OtherGroup {
        /// The first CRD's group.
        expected: String,
    },
    /// It has no storage version.
    #[error("none of its versions has `storage: true`")]
    NoStorageVersion,
    /// It needs a conversion webhook, and only an operator brings one.
    #[error("it converts with a webhook")]
    ConversionWebhook,
}
