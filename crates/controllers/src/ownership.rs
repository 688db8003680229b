//! Owner references: which object controls another, and how that is changed.

use crate::metadata::{namespace_of, uid_of};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::{Client, Resource, ResourceExt};
use slipway_api::well_known::GROUP;
use slipway_apply::split_api_version;
use slipway_operator::{Cached, Key, live};

/// The owner reference that has `controller: true`.
pub fn controller_of(object: &impl Resource) -> Option<&OwnerReference> {
    object
        .owner_references()
        .iter()
        .find(|owner| owner.controller == Some(true))
}

/// The key of the object's controller, if that is a `K` of our API group.
pub(crate) fn controller_key<K: Resource<DynamicType = ()>>(object: &impl Resource) -> Option<Key> {
    let owner = controller_of(object)?;
    let is_of_kind = is_in_our_group(owner) && owner.kind == K::kind(&());
    is_of_kind.then(|| Key::new(namespace_of(object), &owner.name))
}

/// Whether the object's controller has this UID.
pub(crate) fn is_controlled_by(object: &impl Resource, uid: &str) -> bool {
    controller_of(object).is_some_and(|owner| owner.uid == uid)
}

pub(crate) fn is_in_our_group(owner: &OwnerReference) -> bool {
    let (group, _version) = split_api_version(&owner.api_version);
    group == GROUP
}

/// Asks the server for an owner. A newer object of the same name is not that owner.
pub(crate) async fn live_owner<K: Cached>(
    client: &Client,
    namespace: &str,
    reference: &OwnerReference,
) -> kube::Result<Option<K>> {
    let named = live::get::<K>(client, &Key::new(namespace, &reference.name)).await?;
    Ok(named.filter(|object| uid_of(object) == reference.uid))
}

/// Makes `owner` the object's controller.
pub(crate) fn adopt(object: &mut impl Resource, owner: &impl Resource<DynamicType = ()>) {
    remove_owner(object, owner);
    if let Some(mut reference) = owner.controller_owner_ref(&()) {
        // A foreground deletion of the owner waits only for dependents that have this.
        reference.block_owner_deletion = Some(true);
        object.owner_references_mut().push(reference);
    }
}

pub(crate) fn remove_owner(object: &mut impl Resource, owner: &impl Resource) {
    object
        .owner_references_mut()
        .retain(|reference| reference.uid != uid_of(owner));
}
