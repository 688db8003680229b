//! What controllers ask of an object's metadata.

use kube::{Resource, ResourceExt, api::ObjectMeta};

/// Methods for deletion and ownership on every kind, beside those of kube's `ResourceExt`.
///
/// # Example
///
/// ```
/// use slipway_operator::ObjectExt;
/// use slipway_operator::k8s_openapi::api::{apps::v1::Deployment, core::v1::ConfigMap};
///
/// fn settings_for(deployment: &Deployment) -> ConfigMap {
///     ConfigMap {
///         metadata: deployment.child_metadata("settings"),
///         ..ConfigMap::default()
///     }
/// }
/// ```
pub trait ObjectExt: Resource<DynamicType = ()> + Sized {
    /// Whether the object has been deleted, and only waits for its finalizers or its grace period.
    fn is_deleting(&self) -> bool {
        self.meta().deletion_timestamp.is_some()
    }

    /// Whether the object has this finalizer.
    fn has_finalizer(&self, finalizer: &str) -> bool {
        self.finalizers().iter().any(|name| name == finalizer)
    }

    /// Whether the object has an owner reference to `owner` with `controller: true`.
    ///
    /// It compares UIDs, since an earlier object of the same name is a different owner. As in the
    /// garbage collector, a namespaced owner owns nothing outside its namespace.
    fn is_controlled_by(&self, owner: &impl Resource) -> bool {
        let owner = owner.meta();
        let is_in_reach = owner.namespace.is_none() || owner.namespace == self.meta().namespace;
        is_in_reach && controller_uid(self).is_some_and(|uid| owner.uid.as_deref() == Some(uid))
    }

    /// The metadata for a child called `name`, in this object's namespace and controlled by it.
    ///
    /// The garbage collector deletes such a child after its owner, and
    /// [`Queue::follow_owned`](crate::Queue::follow_owned) and
    /// [`Cache::controlled_by`](crate::Cache::controlled_by) find it. The owner must have come from
    /// the server, since the reference needs its UID.
    fn child_metadata(&self, name: &str) -> ObjectMeta {
        ObjectMeta {
            name: Some(name.to_owned()),
            namespace: self.namespace(),
            owner_references: self.controller_owner_ref(&()).map(|owner| vec![owner]),
            ..ObjectMeta::default()
        }
    }
}

impl<K: Resource<DynamicType = ()>> ObjectExt for K {}

pub(super) fn controller_uid(object: &impl Resource) -> Option<&str> {
    let mut owners = object.owner_references().iter();
    let controller = owners.find(|owner| owner.controller == Some(true))?;
    Some(&controller.uid)
}
