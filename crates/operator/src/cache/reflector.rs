//! Keeps a store in step with the server, by listing and then watching.

use super::{
    cached::Cached,
    key::Key,
    progress::{Progress, version_of},
    raw_object::{self, RawObject},
    store::Store,
};
use crate::messages::describe;
use futures::{FutureExt, StreamExt};
use kube::{Client, api::ApiResource, runtime::watcher::Event};
use parking_lot::RwLock;
use std::{
    collections::BTreeSet,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
    time::Duration,
};
use tokio::{
    sync::{Notify, watch},
    time::sleep,
};
use tracing::warn;

const PAUSE_AFTER_PANIC: Duration = Duration::from_secs(1);

type Listener<K> = Arc<dyn Fn(Option<&K>, Option<&K>) + Send + Sync>;

/// Applies each event in three steps: it updates the store, calls the listeners, and then publishes
/// the progress. So whoever waits for a version finds it both stored and queued.
pub(super) struct Reflector<K> {
    pub(super) client: Client,
    namespace: Option<String>,
    pub(super) store: RwLock<Store<K>>,
    pub(super) listeners: RwLock<Vec<Listener<K>>>,
    pub(super) progress: watch::Sender<Progress>,
    /// Makes the reflector drop its watch and read a new list.
    pub(super) relist: Notify,
}

impl<K: Cached> Reflector<K> {
    pub(super) fn new(client: Client, namespace: Option<String>) -> Self {
        Self {
            client,
            namespace,
            store: RwLock::default(),
            listeners: RwLock::default(),
            progress: watch::Sender::default(),
            relist: Notify::new(),
        }
    }

    /// Runs for ever.
    pub(super) async fn run(self: Arc<Self>) {
        loop {
            // A panic in an index function must not leave the cache frozen, so start over instead.
            let watching = AssertUnwindSafe(self.list_and_watch()).catch_unwind();
            tokio::select! {
                _ = watching => sleep(PAUSE_AFTER_PANIC).await,
                () = self.relist.notified() => {}
            }
        }
    }

    async fn list_and_watch(&self) {
        let resource = ApiResource::erase::<K>(&());
        let mut events =
            raw_object::watch(self.client.clone(), &resource, self.namespace.as_deref());
        // A list updates the store in place, so that a relist does not hold every object twice.
        // Whatever the list has not named by its end was deleted.
        let mut not_listed = BTreeSet::new();
        let mut newest_listed = 0;

        while let Some(event) = events.next().await {
            match event {
                Ok(Event::Init) => {
                    not_listed = self.store.read().keys().into_iter().collect();
                    newest_listed = 0;
                    self.progress
                        .send_modify(|progress| progress.lists_started += 1);
                }
                Ok(Event::InitApply(object)) => {
                    not_listed.remove(&Key::of(&object));
                    newest_listed = newest_listed.max(version_of(&object));
                    self.apply(&object);
                }
                Ok(Event::InitDone) => {
                    for key in std::mem::take(&mut not_listed) {
                        self.replace(&key, None);
                    }
                    self.progress.send_modify(|progress| {
                        progress.version = newest_listed;
                        progress.last_finished_list = progress.lists_started;
                    });
                }
                Ok(Event::Apply(object)) => {
                    self.apply(&object);
                    self.advance_to(version_of(&object));
                }
                Ok(Event::Delete(object)) => {
                    self.replace(&Key::of(&object), None);
                    self.advance_to(version_of(&object));
                }
                Err(error) => {
                    warn!(kind = %K::kind(&()), error = describe(&error), "watch failed; retrying");
                }
            }
        }
    }

    fn advance_to(&self, version: u64) {
        self.progress
            .send_modify(|progress| progress.version = version);
    }

    fn apply(&self, object: &RawObject) {
        let key = Key::of(object);
        match object.decode() {
            Some(object) => self.replace(&key, Some(Arc::new(object))),
            // The old copy stays, since removing it would look like a deletion. The decoder's error
            // is not logged, since it quotes the object.
            None => warn!(kind = %K::kind(&()), %key, "ignoring a change that does not decode"),
        }
    }

    /// Stores or removes an object, and tells the listeners if that is a change.
    fn replace(&self, key: &Key, new: Option<Arc<K>>) {
        let old = self.store.write().replace(key, new.clone());
        let old = old.as_deref();
        let new = new.as_deref();
        if old.map(version_of) == new.map(version_of) {
            return;
        }

        // No lock is held during the calls, so a listener may read this cache or add a listener.
        let listeners = self.listeners.read().clone();
        for listener in listeners {
            // One listener's panic must not keep the change from the others.
            catch_unwind(AssertUnwindSafe(|| listener(old, new))).ok();
        }
    }
}
