//! Failures to read or write the state and the backup.

use std::{io, path::PathBuf};

/// Why the ConfigMaps that record a migration cannot be read or written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StateError {
    /// The state does not decode.
    #[error("cannot read the ConfigMap {config_map}: {cause}")]
    #[non_exhaustive]
    Malformed {
        /// The ConfigMap, as `NAMESPACE/NAME`.
        config_map: String,
        /// What went wrong.
        cause: serde_json::Error,
    },
    /// The state is in a format that this release does not know.
    #[error(
        "cannot read the ConfigMap {config_map}: its format is {found}, and this release reads \
         up to {supported}"
    )]
    #[non_exhaustive]
    UnknownFormat {
        /// The ConfigMap, as `NAMESPACE/NAME`.
        config_map: String,
        /// Its `formatVersion`.
        found: serde_json::Value,
        /// The latest that this release reads.
        supported: u32,
    },
    /// The state does not encode, as when the backup's path is not UTF-8.
    #[error("cannot save the state: {cause}")]
    #[non_exhaustive]
    Encode {
        /// What went wrong.
        cause: serde_json::Error,
    },
    /// A page of the digests taken at the cut-over does not decode.
    #[error("the ConfigMap {name} is damaged: {cause}")]
    #[non_exhaustive]
    DamagedInventory {
        /// The ConfigMap's name.
        name: String,
        /// What went wrong.
        cause: serde_json::Error,
    },
}

/// Why a backup cannot be read, written or restored.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum BackupError {
    /// The file cannot be read or written, or is not valid JSON.
    #[error("cannot use the backup {}", .path.display())]
    #[non_exhaustive]
    Io {
        /// The file.
        path: PathBuf,
        /// The reason.
        source: io::Error,
    },
    /// The file is JSON of another kind.
    #[error(
        "cannot use the backup {}: it is not a migration backup",
        .path.display()
    )]
    #[non_exhaustive]
    NotABackup {
        /// The file.
        path: PathBuf,
    },
    /// The file is in a format that this release does not know.
    #[error(
        "cannot use the backup {}: its format is {found}, and this release reads {supported}",
        .path.display()
    )]
    #[non_exhaustive]
    UnknownFormat {
        /// The file.
        path: PathBuf,
        /// Its `formatVersion`.
        found: u32,
        /// The one that this release reads.
        supported: u32,
    },
    /// Writing the backup would overwrite some other file.
    #[error(
        "cannot use the backup {}: a file that is not a backup has that name",
        .path.display()
    )]
    #[non_exhaustive]
    WouldOverwrite {
        /// The file.
        path: PathBuf,
    },
    /// An item cannot be identified.
    #[error("items[{index}] of the backup lacks a kind, a name or a UID")]
    #[non_exhaustive]
    IncompleteItem {
        /// Its place in `items`.
        index: usize,
    },
    /// The destination has no CRD for an item.
    #[error("no CRD of {group} is for the backup's {object}")]
    #[non_exhaustive]
    UnknownKind {
        /// The API group.
        group: String,
        /// The object's kind and name.
        object: String,
    },
    /// There are no items, or those of one kind are of several versions.
    #[error("the backup must hold objects, and those of a kind must be all of one version")]
    NotOneVersion,
}
