//! How to apply.

use crate::KeptFields;
use std::time::Duration;

/// How to apply. The defaults are those of `kubectl apply --server-side`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The name that the server records as the owner of the applied fields.
    pub field_manager: String,
    /// Takes fields over from their other owners, instead of failing.
    pub force_conflicts: bool,
    /// Merges here and not on the server. That is done anyway where the server's own apply is missing or unsound.
    pub client_side: bool,
    /// Where a client-side apply keeps the manifest, to know later what has been removed from it.
    pub last_applied_annotation: String,
    /// Lets a server-side apply inherit what `kubectl apply` set, and so remove it. Off, kubectl is one more owner.
    pub takes_over_from_kubectl: bool,
    /// Fields to leave as they are on objects that exist.
    pub kept_fields: Vec<KeptFields>,
    /// An annotation to hold a digest of the manifest's `caBundle`s. Live bundles then stay until those change.
    pub ca_digest_annotation: Option<String>,
    /// The namespace that every namespaced object must be in. Without it, those that name none go in the client's.
    pub namespace: Option<String>,
    /// Whether to leave the cluster as it is.
    pub dry_run: Option<DryRun>,
    /// What to do about a field that the kind does not have.
    pub unknown_fields: UnknownFields,
    /// How long to wait for applied objects to be ready, and for deleted ones to be gone.
    pub wait: Option<Duration>,
    /// Reads each object first, so that a server-side apply can tell whether it changed anything.
    pub report_changes: bool,
    /// Goes no further than the batch in which something fails.
    pub stop_on_error: bool,
}

/// How far a dry run goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DryRun {
    /// It only reads.
    Client,
    /// The server checks each write and drops it.
    Server,
}

/// What to do about a field that the kind does not have. A server-side apply refuses it whatever this says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum UnknownFields {
    /// Refuse the object.
    Refuse,
    /// Warn, and let the server drop the field.
    Warn,
}

impl Options {
    /// The annotation that kubectl uses, which lets the two tools take turns on one object.
    pub const KUBECTL_LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

    /// The defaults, for this field manager.
    pub fn new(field_manager: &str) -> Self {
        Self {
            field_manager: field_manager.to_owned(),
            force_conflicts: false,
            client_side: false,
            last_applied_annotation: Self::KUBECTL_LAST_APPLIED.to_owned(),
            takes_over_from_kubectl: true,
            kept_fields: Vec::new(),
            ca_digest_annotation: None,
            namespace: None,
            dry_run: None,
            unknown_fields: UnknownFields::Refuse,
            wait: None,
            report_changes: false,
            stop_on_error: false,
        }
    }
}
