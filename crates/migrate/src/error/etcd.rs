//! Failures to write objects straight to etcd.

use super::summarize;
use std::{io, path::PathBuf};

/// Why the objects cannot be written to etcd.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum EtcdError {
    /// A certificate or a key cannot be read.
    #[error("cannot read {}: {cause}", .path.display())]
    #[non_exhaustive]
    File {
        /// The file.
        path: PathBuf,
        /// What went wrong.
        cause: io::Error,
    },
    /// There is a client certificate without a key, or the other way round.
    #[error("--etcd-cert and --etcd-key go together")]
    IncompleteIdentity,
    /// TLS is called for, and there is no CA to check etcd's certificate against.
    #[error("pass --etcd-cacert, so that etcd's certificate can be checked")]
    NoAuthority,
    /// An endpoint is not an address, or the certificates do not decode.
    #[error("cannot use the etcd endpoint {address:?}: {cause}")]
    #[non_exhaustive]
    Endpoint {
        /// The endpoint as it was given.
        address: String,
        /// What is wrong.
        cause: String,
    },
    /// No endpoint answers.
    #[error(
        "cannot reach etcd: {}. Check the address, and that --etcd-cacert and --etcd-cert hold \
         etcd's own CA and a client certificate that it trusts",
        summarize(.failures)
    )]
    #[non_exhaustive]
    Unreachable {
        /// Each endpoint, with its error.
        failures: Vec<String>,
    },
    /// A request failed.
    #[error("a request to etcd failed: {cause}")]
    #[non_exhaustive]
    Request {
        /// What went wrong.
        cause: String,
    },
    /// An object that the API server shows is not in this etcd, or not at the same revision.
    #[error(
        "this etcd is not the cluster's, or --etcd-prefix is not that of the cluster's API server: \
         the key {key} does not hold what the API server shows"
    )]
    #[non_exhaustive]
    NotTheClusters {
        /// Where the object should be.
        key: String,
    },
    /// The API server does not store a kind as plain JSON.
    #[error(
        "the cluster stores {resource} {form}, so they cannot be written to etcd as plain JSON. \
         Roll back, and migrate without --etcd-endpoints"
    )]
    #[non_exhaustive]
    NotPlainJson {
        /// The kind, as `PLURAL.GROUP`.
        resource: String,
        /// `encrypted`, or `in another format`.
        form: &'static str,
    },
    /// A kind got its first object too late for a probe.
    #[error("it is not known whether the cluster encrypts {resource}")]
    #[non_exhaustive]
    NotProbed {
        /// The kind, as `PLURAL.GROUP`.
        resource: String,
    },
    /// A key exists that the migration did not write, or has changed since it did.
    #[error(
        "etcd holds something that this migration did not write, so none of these keys was \
         written: {}",
        summarize(.keys)
    )]
    #[non_exhaustive]
    KeyNotOurs {
        /// The keys of the transaction.
        keys: Vec<String>,
    },
}
