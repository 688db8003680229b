//! The reasons why no crate is written.

use std::{io, path::PathBuf};

/// Why no crate was written. Nothing is left on disk after any of these.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A name does not suit Rust, cargo or Kubernetes.
    #[error("{name:?} cannot be the {role}: {reason}")]
    #[non_exhaustive]
    Name {
        /// What it was to name, such as `kind`.
        role: &'static str,
        /// The name.
        name: String,
        /// What is wrong with it.
        reason: &'static str,
    },
    /// Something is already where the crate would go.
    #[error("{0:?} already exists. Choose another name, or move it away")]
    Exists(PathBuf),
    /// The folder that would hold the crate is missing.
    #[error("there is no folder {0:?}")]
    NoParent(PathBuf),
    /// The framework's sources are not at this path.
    #[error(
        "{0:?} is not a checkout of Slipway. Pass --framework with the path of one, or with its \
         git URL"
    )]
    NoFramework(PathBuf),
    /// A file could not be written.
    #[error("cannot write {path:?}")]
    #[non_exhaustive]
    Write {
        /// The file or folder.
        path: PathBuf,
        /// What the system said.
        source: io::Error,
    },
    /// The old server's answers could not be saved.
    #[error(transparent)]
    Recording(#[from] slipway_parity::RecordingError),
    /// The old server could not be asked.
    #[error(transparent)]
    Server(#[from] slipway_parity::Error),
}
