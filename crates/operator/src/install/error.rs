//! The errors of an install or an uninstall.

use crate::{InstallationError, messages::program_name};
use serde_json::Value;
use slipway_apply::{Applier, ApplyError};

/// Why an install or an uninstall stopped.
///
/// Either may have been partly done. Both are safe to run again once the cause is fixed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum InstallError {
    /// The cluster could not be read.
    #[error("cannot read the cluster")]
    Read(#[source] Box<dyn std::error::Error + Send + Sync>),
    /// The cluster's Kubernetes version is not supported.
    #[error(transparent)]
    Unsupported(#[from] InstallationError),
    /// An aggregated server or older CRDs hold the group's objects, which an install would hide or
    /// damage.
    #[error(
        "{0}, so nothing was installed. See `{name} migrate plan`, \
         and install with `{name} migrate run`",
        name = program_name()
    )]
    #[non_exhaustive]
    NeedsMigration(String),
    /// The cluster has a later release, whose data this one could drop.
    #[error(
        "this is a downgrade, so nothing was installed: {0}. \
         Export the objects, then pass --allow-downgrade"
    )]
    #[non_exhaustive]
    Downgrade(String),
    /// This release lacks the version at which the cluster stores a kind.
    #[error(
        "the CRD {crd} stores {version}, which this release lacks, so nothing was installed. \
         First install a release that serves {version} and stores a version that this one has"
    )]
    #[non_exhaustive]
    RetiresStoredVersion {
        /// The CRD's name.
        crd: String,
        /// The version that it stores.
        version: String,
    },
    /// This release lacks a version that the CRD's `status.storedVersions` still lists.
    #[error(
        "the CRD {crd} may still have objects stored at {version}, which this release lacks, \
         so nothing was installed. First rewrite them with `{} install --storage-only`",
        program_name()
    )]
    #[non_exhaustive]
    RewritePending {
        /// The CRD's name.
        crd: String,
        /// The version that is still listed.
        version: String,
    },
    /// The API server refused to store some objects again, so their CRD keeps its versions.
    #[error(
        "some objects of {crd} cannot be rewritten. Repair or delete them, \
         and run this again: {refusals}"
    )]
    #[non_exhaustive]
    RewriteRefused {
        /// The CRD's name.
        crd: String,
        /// The first few objects, each with the server's reason.
        refusals: String,
    },
    /// Objects could not be read or written for too long, so their CRD keeps its versions.
    #[error(
        "gave up rewriting objects. Check that the manager of the installed release runs, \
         and run this again: {0}"
    )]
    #[non_exhaustive]
    RewriteTimedOut(String),
    /// A dependent's reference to a version that is to be retired could not be changed.
    #[error("cannot point the owner references of {dependent} at the stored version")]
    #[non_exhaustive]
    OwnerReference {
        /// The dependent's kind and name.
        dependent: String,
        /// What went wrong.
        source: Box<kube::Error>,
    },
    /// An API is down, whose objects may have owner references to a version that is to be retired.
    #[error("cannot look for dependents in the API group {group:?}; repair it, and run this again")]
    #[non_exhaustive]
    GroupUnavailable {
        /// The group's name.
        group: String,
        /// What went wrong.
        source: Box<kube::Error>,
    },
    /// Somebody else changed a CRD's versions while its objects were being rewritten.
    #[error("the versions of the CRD {0} changed while its objects were rewritten; run this again")]
    #[non_exhaustive]
    CrdChanged(String),
    /// A CRD's versions, or its `status.storedVersions`, could not be written.
    #[error("cannot update the versions of the CRD {crd}")]
    #[non_exhaustive]
    CrdWrite {
        /// The CRD's name.
        crd: String,
        /// What went wrong.
        source: Box<kube::Error>,
    },
    /// Objects exist that an uninstall would delete, or the operator's removal guard refused.
    #[error("{0}. Delete them first. Nothing was removed")]
    #[non_exhaustive]
    InUse(String),
    /// An aggregated server serves this CRD's kind, and may keep its objects under the CRD's keys.
    #[error(
        "an aggregated server serves the kind of the CRD {0}. Deleting the CRD could delete that \
         server's objects, so nothing was removed"
    )]
    #[non_exhaustive]
    OverAggregatedServer(String),
    /// The CRDs hold a migration's copies, which only its rollback can remove safely.
    #[error("a migration is under way; use `{} migrate rollback`", program_name())]
    MidMigration,
    /// The CRDs are also a predecessor's, whose controllers still use them.
    #[error(
        "it stands aside for other controllers, which need these CRDs, so nothing was removed. \
         To give the CRDs back to them, use `{} migrate rollback`",
        program_name()
    )]
    StandsAside,
    /// The operator has no predecessor that it could leave its objects to.
    #[error("this operator cannot stand aside for other controllers")]
    CannotStandAside,
    /// No migration has recorded what the predecessor's CRDs were like.
    #[error(
        "cannot stand aside without knowing which subresources the other controllers expect, \
         so nothing was installed. Name them in the setting olderSubresources"
    )]
    UnknownSubresources,
    /// The CRDs could not be annotated.
    #[error("cannot record on the CRDs whether the operator stands aside")]
    RecordWrite(#[source] Box<kube::Error>),
    /// A request for one object failed.
    #[error("{object}")]
    #[non_exhaustive]
    Object {
        /// The object's kind and name.
        object: String,
        /// What went wrong.
        source: ApplyError,
    },
    /// Everything is installed, but the manager was not serving when the wait timed out.
    #[error("it is installed, but the webhooks do not answer: {0}")]
    #[non_exhaustive]
    NotReady(String),
    /// The CRDs are deleted, but finalizers still blocked their objects when the wait timed out.
    #[error("gave up waiting: {0}")]
    #[non_exhaustive]
    DeletionTimedOut(String),
}

impl InstallError {
    pub(super) fn read(error: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self::Read(error.into())
    }

    /// Fails if the check found a pending migration, or could not tell.
    pub(super) fn unless_migrated(reason: kube::Result<Option<String>>) -> Result<(), Self> {
        match reason.map_err(Self::read)? {
            Some(reason) => Err(Self::NeedsMigration(reason)),
            None => Ok(()),
        }
    }

    pub(super) fn get_failed(object: &Value, source: ApplyError) -> Self {
        let object = kind_and_name(object);
        Self::Object { object, source }
    }

    /// The message includes the warnings that the server sent, which may explain the failure.
    pub(super) fn write_failed(object: &Value, source: ApplyError, applier: &Applier) -> Self {
        let mut object = kind_and_name(object);
        for warning in applier.take_warnings() {
            object += &format!(" (warning: {warning})");
        }
        Self::Object { object, source }
    }
}

fn kind_and_name(object: &Value) -> String {
    format!("{} {}", object["kind"], object["metadata"]["name"])
}
