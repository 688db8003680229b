//! An applier's settings.

use crate::kept_fields::KeptFields;
use std::time::Duration;

/// How an [`Applier`](crate::Applier) works. Start from [`Options::new`], whose defaults are those
/// of `kubectl apply --server-side`, and set the fields that should differ.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The name that the server records as the manager of the applied fields.
    pub field_manager: String,
    /// Whether to take fields over from their other managers, instead of failing with a conflict.
    pub force_conflicts: bool,
    /// Whether to merge on the client's side. That is done anyway where server-side apply is
    /// missing or unreliable, as it is before Kubernetes 1.20.
    pub client_side: bool,
    /// The annotation in which a client-side apply keeps the manifest. The next apply reads it to
    /// learn which fields have been removed.
    pub last_applied_annotation: String,
    /// Whether a server-side apply takes over the fields that `kubectl apply` set, and so removes
    /// those that the manifest lacks. If not, kubectl counts as one more field manager.
    pub takes_over_from_kubectl: bool,
    /// Fields to leave as they are on objects that exist.
    pub kept_fields: Vec<KeptFields>,
    /// An annotation to hold a digest of the manifest's `caBundle`s. If it is set, a bundle that a
    /// controller has injected is kept until the manifest's own bundles change.
    pub ca_digest_annotation: Option<String>,
    /// The namespace that every namespaced object must be in. Without it, an object that names none
    /// goes in the client's default namespace.
    pub namespace: Option<String>,
    /// Set this to leave the cluster as it is.
    pub dry_run: Option<DryRun>,
    /// What to do about a field that the kind does not have.
    pub unknown_fields: UnknownFields,
    /// How long to wait for applied objects to be ready, and for deleted ones to be gone. `None`
    /// does not wait.
    pub wait: Option<Duration>,
    /// Whether to read each object first, so that a server-side apply can tell whether it changed
    /// anything.
    pub report_changes: bool,
    /// Whether to stop after a failure. Objects of one kind are sent together, so the others of the
    /// failed object's kind are still tried.
    pub stop_on_error: bool,
}

/// How far a dry run goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DryRun {
    /// No write is sent. The server is only read.
    Client,
    /// The server checks each write and drops it.
    Server,
}

/// What to do about a field that the kind does not have. A server-side apply refuses it whatever
/// this says.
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
