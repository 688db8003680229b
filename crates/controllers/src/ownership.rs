//! Who controls an object.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::{Resource, ResourceExt};
use slipway_api::well_known::{GROUP, finalizer};
use slipway_operator::Key;

pub(crate) fn controller_of(object: &impl Resource) -> Option<&OwnerReference> {
    object.owner_references().iter().find(|owner| owner.controller == Some(true))
}

/// The key of the object's controller, if that is one of ours of kind `K`.
pub(crate) fn controller_key<K: Resource<DynamicType = ()>>(object: &impl Resource) -> Option<Key> {
    let owner = controller_of(object).filter(|owner| is_ours(owner) && owner.kind == K::kind(&()))?;
    Some(Key::new(namespace_of(object), &owner.name))
}

pub(crate) fn is_ours(owner: &OwnerReference) -> bool {
    owner.api_version.split_once('/').is_some_and(|(group, _)| group == GROUP)
}

pub(crate) fn adopt(object: &mut impl Resource, owner: &impl Resource<DynamicType = ()>) {
    release(object, owner);
    let reference = owner.controller_owner_ref(&());
    object.owner_references_mut().extend(reference.map(|it| OwnerReference { block_owner_deletion: Some(true), ..it }));
}

pub(crate) fn release(object: &mut impl Resource, owner: &impl Resource) {
    object.owner_references_mut().retain(|reference| reference.uid != uid_of(owner));
}

pub(crate) fn namespace_of(object: &impl Resource) -> &str {
    object.meta().namespace.as_deref().unwrap_or_default()
}

pub(crate) fn uid_of(object: &impl Resource) -> &str {
    object.meta().uid.as_deref().unwrap_or_default()
}

pub(crate) fn is_deleting(object: &impl Resource) -> bool {
    object.meta().deletion_timestamp.is_some()
}

/// Whether it was deleted with `--cascade=orphan`, and the garbage collector is still setting its dependents free.
pub(crate) fn is_orphaning(object: &impl Resource) -> bool {
    is_deleting(object) && object.finalizers().iter().any(|name| name == finalizer::ORPHAN)
}
