//! Accessors for any object's metadata.

use kube::{Resource, ResourceExt};
use slipway_api::well_known::finalizer;

pub(crate) fn namespace_of(object: &impl Resource) -> &str {
    object.meta().namespace.as_deref().unwrap_or_default()
}

pub(crate) fn uid_of(object: &impl Resource) -> &str {
    object.meta().uid.as_deref().unwrap_or_default()
}

pub(crate) fn is_deleting(object: &impl Resource) -> bool {
    object.meta().deletion_timestamp.is_some()
}

/// Whether it was deleted with `--cascade=orphan`, and the garbage collector is still removing the
/// owner references from its dependents.
pub(crate) fn is_orphaning(object: &impl Resource) -> bool {
    is_deleting(object) && has_finalizer(object, finalizer::ORPHAN)
}

pub(crate) fn has_finalizer(object: &impl Resource, finalizer: &str) -> bool {
    object.finalizers().iter().any(|name| name == finalizer)
}
