//! One watched, indexed copy of every object of a kind.

mod feed;
mod key;
mod packing;
mod store;
mod unread;

pub use key::Key;
pub use store::Index;
pub(crate) use unread::Unread;

use kube::{Client, Resource};
use packing::Held;
use parking_lot::RwLock;
use serde::{Serialize, de::DeserializeOwned};
use std::{fmt::Debug, sync::Arc};
use store::Store;
use tokio::sync::{Notify, watch};
use tokio_util::sync::CancellationToken;

/// A type that a [`Cache`] can hold. It may leave out the fields that nobody reads.
pub trait Cached:
    Resource<DynamicType = ()> + Clone + Debug + Serialize + DeserializeOwned + Send + Sync + 'static
{
}

impl<K> Cached for K where
    K: Resource<DynamicType = ()>
        + Clone
        + Debug
        + Serialize
        + DeserializeOwned
        + Send
        + Sync
        + 'static
{
}

/// Every object of one kind, without `managedFields`, kept current by one watch. Clones share it.
#[derive(Clone)]
pub struct Cache<K>(Arc<Shared<K>>);

type Listener<K> = Box<dyn Fn(Option<&K>, Option<&K>) + Send + Sync>;

struct Shared<K> {
    client: Client,
    namespace: Option<String>,
    store: RwLock<Store<K>>,
    listeners: RwLock<Vec<Listener<K>>>,
    progress: watch::Sender<Progress>,
    relist: Notify,
    stop: CancellationToken,
}

/// How far the watch has come.
#[derive(Clone, Copy, Default)]
struct Progress {
    /// The newest resourceVersion seen. etcd numbers all writes in one sequence, and a watch keeps their order.
    version: u64,
    lists_started: u64,
    /// The number of the last list that was read to its end.
    list_finished: u64,
}

impl<K: Cached> Cache<K> {
    /// Lists and watches the kind until `stop` is cancelled.
    ///
    /// Controllers get theirs from a [`Context`](crate::Context), since a new leader lists only those again.
    pub fn start(client: Client, stop: CancellationToken) -> Self {
        Self::start_in(client, None, stop)
    }

    pub(crate) fn start_in(
        client: Client,
        namespace: Option<String>,
        stop: CancellationToken,
    ) -> Self {
        let (store, listeners, progress, relist) = Default::default();
        let cache = Self(Arc::new(Shared {
            client,
            namespace,
            store,
            listeners,
            progress,
            relist,
            stop: stop.clone(),
        }));
        tokio::spawn(stop.run_until_cancelled_owned(cache.clone().feed()));
        cache
    }

    /// Holds objects compressed from now on, in about a tenth of the memory. `K` must serialize all that it decodes.
    ///
    /// Each read then decodes its own copy, so go through many objects by their keys, one at a time.
    pub fn packed(self) -> Self {
        self.0.store.write().packer.get_or_insert_default();
        self
    }

    /// The object with this key.
    pub fn get(&self, key: &Key) -> Option<Arc<K>> {
        let held = self.0.store.read().objects.get(key).cloned();
        held?.open()
    }

    /// Every object, in the order of their keys.
    pub fn all(&self) -> Vec<Arc<K>> {
        self.snapshot(|store| Some(store.objects.keys().cloned().collect()))
            .unwrap_or_default()
    }

    /// Every object of one namespace, by name.
    pub fn in_namespace(&self, namespace: &str) -> Vec<Arc<K>> {
        self.snapshot(|store| Some(store.in_namespace(namespace)))
            .unwrap_or_default()
    }

    /// The objects that `index` files under `value`. An index is built on its first use, and kept current after.
    pub fn find(&self, index: &Index<K>, value: &str) -> Vec<Arc<K>> {
        self.with_index(index, || self.snapshot(|store| store.find(index, value)))
    }

    /// How many objects there are.
    pub fn count(&self) -> usize {
        self.0.store.read().objects.len()
    }

    /// The keys of [`all`](Self::all).
    pub fn keys(&self) -> Vec<Key> {
        self.0.store.read().objects.keys().cloned().collect()
    }

    /// The keys of [`in_namespace`](Self::in_namespace).
    pub fn keys_in(&self, namespace: &str) -> Vec<Key> {
        self.0.store.read().in_namespace(namespace)
    }

    /// The keys of [`find`](Self::find).
    pub fn find_keys(&self, index: &Index<K>, value: &str) -> Vec<Key> {
        self.with_index(index, || self.0.store.read().find(index, value))
    }

    /// Reads each object only when the iterator comes to it, and skips those that are gone by then.
    pub fn each(&self, keys: impl IntoIterator<Item = Key>) -> impl Iterator<Item = Arc<K>> {
        keys.into_iter().filter_map(|key| self.get(&key))
    }

    /// Objects of one moment, decoded once the lock is free again.
    fn snapshot(&self, pick: impl FnOnce(&Store<K>) -> Option<Vec<Key>>) -> Option<Vec<Arc<K>>> {
        let store = self.0.store.read();
        let held = Vec::from_iter(
            pick(&store)?
                .iter()
                .filter_map(|key| store.objects.get(key).cloned()),
        );
        drop(store);
        Some(held.into_iter().filter_map(Held::open).collect())
    }

    fn with_index<T>(&self, index: &Index<K>, look: impl Fn() -> Option<Vec<T>>) -> Vec<T> {
        look().unwrap_or_else(|| {
            self.0.store.write().add_index(index);
            look().unwrap_or_default()
        })
    }

    /// Calls `listener` with the old and the new object after every later change. It must not block.
    pub fn on_change(&self, listener: impl Fn(Option<&K>, Option<&K>) + Send + Sync + 'static) {
        self.0.listeners.write().push(Box::new(listener));
    }

    /// The client that it watches with.
    pub fn client(&self) -> &Client {
        &self.0.client
    }

    /// Waits for the first full list, or until the cache is stopped.
    pub async fn synced(&self) {
        self.wait(|progress| progress.list_finished > 0).await;
    }

    /// Drops the watch, and waits until a new list has been read.
    pub(crate) fn list_again(&self) -> impl Future<Output = ()> + use<K> {
        let cache = self.clone();
        let lists_before = self.0.progress.borrow().lists_started;
        self.0.relist.notify_one();
        async move {
            cache
                .wait(|progress| progress.list_finished > lists_before)
                .await
        }
    }

    /// Grows with every change, so that a reader can tell whether to read again.
    pub(crate) fn changes(&self) -> u64 {
        self.0.store.read().changes
    }

    pub(crate) fn stopper(&self) -> &CancellationToken {
        &self.0.stop
    }

    /// Waits until the cache is at least as new as a resourceVersion that the server has just returned.
    pub(crate) fn reached(&self, version: Option<&str>) -> impl Future<Output = ()> + use<K> {
        let cache = self.clone();
        let version = version.map_or(0, version_number);
        // A list that starts later covers the write too, even if the object is gone by then.
        let lists_before = self.0.progress.borrow().lists_started;
        async move {
            cache
                .wait(|progress| {
                    progress.version >= version || progress.list_finished > lists_before
                })
                .await
        }
    }

    /// Waits until `done` holds for whatever the cache has under `key`.
    pub(crate) async fn shows(self, key: Key, done: impl Fn(Option<&K>) -> bool) {
        self.wait(|_| done(self.get(&key).as_deref())).await;
    }

    async fn wait(&self, done: impl FnMut(&Progress) -> bool) {
        self.0
            .stop
            .run_until_cancelled(self.0.progress.subscribe().wait_for(done))
            .await;
    }
}

pub(crate) fn version_number(resource_version: &str) -> u64 {
    resource_version.parse().unwrap_or(0)
}
