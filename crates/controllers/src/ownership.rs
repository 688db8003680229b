//! Who controls an object.

use crate::metadata::{namespace_of, uid_of};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::{Resource, ResourceExt};
use slipway_api::well_known::GROUP;
use slipway_apply::split_api_version;
use slipway_operator::Key;

pub(crate) fn controller_of(object: &impl Resource) -> Option<&OwnerReference> {
    object
        .owner_references()
        .iter()
        .find(|owner| owner.controller == Some(true))
}

/// The key of the object's controller, if that is one of ours of kind `K`.
pub(crate) fn controller_key<K: Resource<DynamicType = ()>>(object: &impl Resource) -> Option<Key> {
    let owner =
        controller_of(object).filter(|owner| is_ours(owner) && owner.kind == K::kind(&()))?;
    Some(Key::new(namespace_of(object), &owner.name))
}

pub(crate) fn is_ours(owner: &OwnerReference) -> bool {
    split_api_version(&owner.api_version).0 == GROUP
}

pub(crate) fn adopt(object: &mut impl Resource, owner: &impl Resource<DynamicType = ()>) {
    release(object, owner);
    let reference = owner.controller_owner_ref(&());
    object
        .owner_references_mut()
        .extend(reference.map(|it| OwnerReference {
            block_owner_deletion: Some(true),
            ..it
        }));
}

pub(crate) fn release(object: &mut impl Resource, owner: &impl Resource) {
    object
        .owner_references_mut()
        .retain(|reference| reference.uid != uid_of(owner));
}
