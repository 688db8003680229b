//! The ways in which asking a server can fail.

use http::Method;
use slipway_apply::RequestError;
use slipway_operator::describe;
use std::{io, path::PathBuf};

/// Why a server could not be asked.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A request got no answer, or one that says nothing about the object.
    #[error("{method} {path}: {}", describe(.cause))]
    #[non_exhaustive]
    Request {
        /// Its method.
        method: Method,
        /// Its path, without the query.
        path: String,
        /// What went wrong.
        cause: RequestError,
    },
    /// Dry runs might be real writes on this server.
    #[error(
        "dry runs of {resource} are not safe: {reason}. Start a scratch copy of the server that no \
         controller watches, point the kubeconfig at it, and pass --scratch"
    )]
    #[non_exhaustive]
    UnsafeDryRuns {
        /// The resource, as `PLURAL.GROUP`.
        resource: String,
        /// What the server did.
        reason: Unproven,
    },
    /// The namespace of the requests takes no objects.
    #[error("{reason}. Name a namespace that the old server has, with --request-namespace")]
    #[non_exhaustive]
    NoNamespace {
        /// What the server said.
        reason: String,
    },
    /// The local API server does not take a CRD.
    #[error("the CRD {name} is not valid: {reason}")]
    #[non_exhaustive]
    InvalidCrd {
        /// Its name.
        name: String,
        /// What the API server said.
        reason: String,
    },
    /// The server has none of the kinds.
    #[error("the old server serves none of the kinds")]
    NoKinds,
    /// A kind was asked for that the server or the recording lacks.
    #[error("there is no kind {kind:?}. There are: {}", .known.join(", "))]
    #[non_exhaustive]
    UnknownKind {
        /// The name that was given.
        kind: String,
        /// The kinds that there are.
        known: Vec<String>,
    },
    /// A replay was pointed at a server that is not a throwaway.
    #[error("a replay stores objects, so it takes only a local server")]
    NotLocal,
}

/// Why a recording could not be read or saved.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RecordingError {
    /// The file is missing, is something else, or is damaged.
    #[error("cannot read the recording {}: {reason}", .path.display())]
    #[non_exhaustive]
    Read {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        reason: String,
    },
    /// The file could not be written. An earlier one is still there.
    #[error("cannot write {}: {cause}", .path.display())]
    #[non_exhaustive]
    Write {
        /// The file.
        path: PathBuf,
        /// What went wrong.
        cause: io::Error,
    },
}

/// Why a server is not trusted with dry runs.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Unproven {
    /// It takes any value for `dryRun`, so it does not read that option.
    #[error("the server ignores the option dryRun, so it would perform each write")]
    IgnoresOption,
    /// It knows the option, and has it switched off.
    #[error("the server refuses dry runs")]
    RefusesDryRuns,
    /// It is very old, or has storage of its own. If that ignored the option, nothing would keep it
    /// from storing an object.
    #[error(
        "the server is too old or has storage of its own, so it may perform them as real writes"
    )]
    OwnStorage,
    /// It passed a dry run on to its storage, which refused the object.
    #[error("the server tried to store a dry run. Nothing was stored")]
    TriedToStore,
    /// It stored a dry run.
    #[error("the server performed a dry run on {0}. That has been undone")]
    Stored(String),
}
