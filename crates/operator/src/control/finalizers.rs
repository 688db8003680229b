//! Finalizers, which keep a deleted object until its controller has cleaned up.

use super::{object_ext::ObjectExt, write_error::WriteError, writer::Writer};
use crate::cache::{Cache, Cached};
use kube::ResourceExt;

impl Writer {
    /// Adds a finalizer, and returns the object as the server stored it. It sends nothing if the
    /// object has that finalizer.
    ///
    /// Call it before creating whatever needs cleaning up. The server refuses a new finalizer on an
    /// object that is being deleted. Name it `GROUP/something`, so that
    /// [`uninstall`](crate::Operator::uninstall) knows it for the operator's own.
    /// [`Controller`](crate::Controller#finalizers) has an example.
    pub async fn add_finalizer<K: Cached>(
        &self,
        cache: &Cache<K>,
        observed: &K,
        finalizer: &str,
    ) -> Result<K, WriteError> {
        let mut desired = observed.clone();
        if !observed.has_finalizer(finalizer) {
            desired.finalizers_mut().push(finalizer.to_owned());
        }
        self.update(cache, observed, &desired).await
    }

    /// Removes a finalizer, and leaves the others. It sends nothing if the object lacks that
    /// finalizer.
    ///
    /// A deleted object is gone once its last finalizer is, so make this the last write to it.
    pub async fn remove_finalizer<K: Cached>(
        &self,
        cache: &Cache<K>,
        observed: &K,
        finalizer: &str,
    ) -> Result<K, WriteError> {
        let mut desired = observed.clone();
        if observed.has_finalizer(finalizer) {
            desired.finalizers_mut().retain(|name| name != finalizer);
        }
        self.update(cache, observed, &desired).await
    }
}
