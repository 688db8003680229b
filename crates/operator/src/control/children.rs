//! Finds an owner's children in a cache.

use super::object_ext::{ObjectExt, controller_uid};
use crate::cache::{Cache, Cached, Index};
use kube::Resource;
use std::sync::Arc;

impl<K: Cached> Cache<K> {
    /// The objects that `owner` [controls](ObjectExt::is_controlled_by).
    ///
    /// It uses an index, so its cost does not grow with the number of other objects.
    pub fn controlled_by(&self, owner: &impl Resource) -> Vec<Arc<K>> {
        let Some(uid) = &owner.meta().uid else {
            return Vec::new();
        };
        let by_controller = Index::new("slipway-operator/controller-uid", |object: &K| {
            Vec::from_iter(controller_uid(object).map(str::to_owned))
        });
        let mut children = self.find(&by_controller, uid);
        children.retain(|child| child.is_controlled_by(owner));
        children
    }
}
