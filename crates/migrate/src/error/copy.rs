//! Failures to copy the objects.

use super::{Error, summarize};
use slipway_core::ConversionError;

/// Why the objects cannot be copied faithfully.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CopyError {
    /// The old server shows fields that it has not stored, so objects that are adopted in place
    /// would lack them.
    #[error(
        "the old server adds fields when it reads these objects. Update each through it, so that \
         they are stored, and run this again: {}",
        summarize(.differences)
    )]
    #[non_exhaustive]
    NotStored {
        /// Each object, with the paths.
        differences: Vec<String>,
    },
    /// The copies would lack fields or owners that the source has.
    #[error(
        "these fields would be dropped: {}. To go on without them, pass --accept-dropped-fields",
        summarize(.objects)
    )]
    #[non_exhaustive]
    WouldDrop {
        /// One entry for each object, with what it would lose.
        objects: Vec<String>,
    },
    /// An object is of a kind that the source did not list.
    #[error("{object} is of no known kind")]
    #[non_exhaustive]
    UnknownKind {
        /// The object's kind and name.
        object: String,
    },
    /// An object cannot be converted to another version.
    #[error("{object}: {cause}")]
    #[non_exhaustive]
    Convert {
        /// The object's kind and name.
        object: String,
        /// What went wrong.
        cause: ConversionError,
    },
    /// A copy could not be written.
    #[error("cannot copy {object}: {cause}")]
    #[non_exhaustive]
    Write {
        /// The object's kind and name.
        object: String,
        /// What went wrong.
        cause: Box<Error>,
    },
    /// An object could not be written again in the storage version.
    #[error("cannot store {object}: {cause}")]
    #[non_exhaustive]
    Store {
        /// The object's kind and name.
        object: String,
        /// What went wrong.
        cause: Box<Error>,
    },
    /// A copy was gone right after it was written. This is the cause of a [`Write`](Self::Write).
    #[error("its copy has vanished")]
    Vanished,
    /// The CRDs hold an object that the migration did not create.
    #[error("the CRDs hold {object}, which this migration did not create; roll back")]
    #[non_exhaustive]
    ForeignObject {
        /// The object's kind and name.
        object: String,
    },
    /// The verification failed.
    #[error("the copies differ from the source: {}", summarize(.differences))]
    #[non_exhaustive]
    Mismatch {
        /// One entry for each object that differs.
        differences: Vec<String>,
    },
    /// The copies still needed writing after several passes.
    #[error(
        "the copies differ from the source: they keep changing; does another admission webhook \
         rewrite them?"
    )]
    Unstable,
}
