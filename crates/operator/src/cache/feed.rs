//! Keeps a cache in step with the server.

use super::{Cache, Cached, Key, Unread, unread, version_number};
use crate::describe;
use futures::{FutureExt, StreamExt};
use kube::{Resource, api::ApiResource, runtime::watcher::Event};
use std::{
    collections::BTreeSet,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
    time::Duration,
};
use tokio::time::sleep;
use tracing::warn;

impl<K: Cached> Cache<K> {
    /// A panic in an index must not leave the cache frozen, so it costs a new list instead.
    pub(super) async fn feed(self) {
        loop {
            tokio::select! {
                _ = AssertUnwindSafe(self.follow_watch()).catch_unwind() => sleep(Duration::from_secs(1)).await,
                () = self.0.relist.notified() => {}
            }
        }
    }

    async fn follow_watch(&self) {
        let mut events = unread::watch(
            self.0.client.clone(),
            &ApiResource::erase::<K>(&()),
            self.0.namespace.as_deref(),
        );
        // While a list is read: the objects that it has not confirmed yet, and the newest version in it.
        let mut unconfirmed = BTreeSet::new();
        let mut newest = 0;
        while let Some(event) = events.next().await {
            match event {
                Ok(Event::Init) => {
                    unconfirmed = BTreeSet::from_iter(self.keys());
                    newest = 0;
                    self.0
                        .progress
                        .send_modify(|progress| progress.lists_started += 1);
                }
                Ok(Event::InitApply(object)) => {
                    unconfirmed.remove(&Key::of(&object));
                    newest = newest.max(version(&object));
                    self.store(&object);
                }
                Ok(Event::InitDone) => {
                    std::mem::take(&mut unconfirmed)
                        .iter()
                        .for_each(|key| self.replace(key, None));
                    self.0.progress.send_modify(|progress| {
                        progress.version = newest;
                        progress.list_finished = progress.lists_started;
                    });
                }
                Ok(Event::Apply(object)) => {
                    self.store(&object);
                    self.0
                        .progress
                        .send_modify(|progress| progress.version = version(&object));
                }
                Ok(Event::Delete(object)) => {
                    self.replace(&Key::of(&object), None);
                    self.0
                        .progress
                        .send_modify(|progress| progress.version = version(&object));
                }
                Err(error) => {
                    warn!(kind = %K::kind(&()), error = describe(&error), "watch failed; retrying")
                }
            }
        }
    }

    fn store(&self, object: &Unread) {
        let key = Key::of(object);
        match object.decode() {
            Some(object) => self.replace(&key, Some(Arc::new(object))),
            // Dropping it would look like a deletion. The decoder's error is left out, since it quotes the object.
            None => warn!(kind = %K::kind(&()), %key, "ignoring a change that does not decode"),
        }
    }

    fn replace(&self, key: &Key, new: Option<Arc<K>>) {
        let old = self.0.store.write().replace(key, new.clone());
        // A new list mostly brings what is known.
        if old.as_deref().map(version) == new.as_deref().map(version) {
            return;
        }
        for listener in self.0.listeners.read().iter() {
            catch_unwind(AssertUnwindSafe(|| {
                listener(old.as_deref(), new.as_deref())
            }))
            .ok();
        }
    }
}

fn version(object: &impl Resource) -> u64 {
    object
        .meta()
        .resource_version
        .as_deref()
        .map_or(0, version_number)
}
