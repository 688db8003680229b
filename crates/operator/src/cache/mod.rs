//! One watched, indexed copy of every object of a kind.

mod cached;
mod key;
mod packing;
mod progress;
mod raw_object;
mod reflector;
mod store;

pub use cached::Cached;
pub use key::Key;
pub(crate) use key::is_namespaced;
pub(crate) use progress::version_of;
pub(crate) use raw_object::RawObject;
pub use store::Index;

use kube::Client;
use packing::Stored;
use parking_lot::{RwLockReadGuard, RwLockWriteGuard};
use progress::{Progress, parse_version};
use reflector::Reflector;
use std::sync::Arc;
use store::Store;
use tokio_util::sync::CancellationToken;

/// A copy in memory of every object of one kind, which a watch keeps current.
///
/// It is what kube-runtime's reflector and `Store` are together, with indexes and listeners.
/// Controllers get theirs from [`Context::cache`](crate::Context::cache). Clones share the objects,
/// and reading never asks the server.
///
/// # Caveats
///
/// - A cache lags behind the server. Only a reconcile's own writes through its
///   [`Writer`](crate::Writer) are sure to show by the next reconcile.
/// - The watch runs on another thread, so two reads may see different moments, and two caches keep
///   no order between them. [`all`](Self::all), [`in_namespace`](Self::in_namespace) and
///   [`find`](Self::find) each return the objects of one moment.
/// - Objects have no `managedFields`.
/// - Status fields that do not decode are left out. Any other change that does not decode is logged
///   and ignored.
///
/// # Example
///
/// ```
/// use slipway_operator::k8s_openapi::api::core::v1::Pod;
/// use slipway_operator::{Cache, Index, Key};
///
/// const BY_NODE: Index<Pod> = Index::new("node", |pod| {
///     let node = pod.spec.as_ref().and_then(|spec| spec.node_name.clone());
///     node.into_iter().collect()
/// });
///
/// fn report(pods: &Cache<Pod>) {
///     if let Some(pod) = pods.get(&Key::new("default", "web")) {
///         println!("web has the UID {:?}", pod.metadata.uid);
///     }
///     println!("node-1 has {} Pods", pods.find(&BY_NODE, "node-1").len());
/// }
/// ```
#[derive(Clone)]
pub struct Cache<K> {
    reflector: Arc<Reflector<K>>,
    stop: CancellationToken,
}

impl<K: Cached> Cache<K> {
    /// Spawns a task that lists and watches the kind until `stop` is cancelled. The cache is empty
    /// at first: wait for [`synced`](Self::synced).
    ///
    /// Use it for other clusters. For the manager's own, use
    /// [`Context::cache`](crate::Context::cache): a new leader lists only those caches again.
    pub fn start(client: Client, stop: CancellationToken) -> Self {
        Self::start_in(client, None, stop)
    }

    /// As [`start`](Self::start), for one namespace if one is given.
    pub(crate) fn start_in(
        client: Client,
        namespace: Option<String>,
        stop: CancellationToken,
    ) -> Self {
        let reflector = Arc::new(Reflector::new(client, namespace));
        let run = reflector.clone().run();
        tokio::spawn(stop.clone().run_until_cancelled_owned(run));
        Self { reflector, stop }
    }

    /// Holds objects as compressed JSON, in about a tenth of the memory. `K` must serialize every
    /// field that it decodes.
    ///
    /// Each read then decodes its own copy. To go through many objects, take their
    /// [`keys`](Self::keys) and read them with [`each`](Self::each).
    pub fn packed(self) -> Self {
        self.reflector.store.write().start_packing();
        self
    }

    /// The object with this key.
    pub fn get(&self, key: &Key) -> Option<Arc<K>> {
        let stored = self.store().get(key)?;
        stored.unpack()
    }

    /// Every object, in the order of their keys.
    pub fn all(&self) -> Vec<Arc<K>> {
        let store = self.store();
        let keys = store.keys();
        unpack_all(store, &keys)
    }

    /// Every object of one namespace, in the order of their names.
    pub fn in_namespace(&self, namespace: &str) -> Vec<Arc<K>> {
        let store = self.store();
        let keys = store.keys_in(namespace);
        unpack_all(store, &keys)
    }

    /// The objects that `index` files under `value`.
    ///
    /// An index is built on its first use, and kept current from then on.
    pub fn find(&self, index: &Index<K>, value: &str) -> Vec<Arc<K>> {
        let store = self.store_with(index);
        let keys = store.find(index, value);
        unpack_all(store, &keys)
    }

    /// How many objects there are.
    pub fn count(&self) -> usize {
        self.store().count()
    }

    /// The keys of [`all`](Self::all).
    pub fn keys(&self) -> Vec<Key> {
        self.store().keys()
    }

    /// The keys of [`in_namespace`](Self::in_namespace).
    pub fn keys_in(&self, namespace: &str) -> Vec<Key> {
        self.store().keys_in(namespace)
    }

    /// The keys of [`find`](Self::find).
    pub fn find_keys(&self, index: &Index<K>, value: &str) -> Vec<Key> {
        self.store_with(index).find(index, value)
    }

    /// Reads each object only when the iterator comes to it, and skips those that are gone by then.
    pub fn each(&self, keys: impl IntoIterator<Item = Key>) -> impl Iterator<Item = Arc<K>> {
        keys.into_iter().filter_map(|key| self.get(&key))
    }

    /// Calls `listener` with the old and the new object after every later change.
    ///
    /// The old object is `None` for a creation, and the new one is `None` for a deletion. The cache
    /// shows the change already. The listener runs on the watch's task, so it must not block. It
    /// may run at the same time as reconciles, and as the listeners of other caches.
    ///
    /// Objects that the cache already has are not replayed. To see every object, add the listener
    /// first and then read [`keys`](Self::keys).
    pub fn on_change(&self, listener: impl Fn(Option<&K>, Option<&K>) + Send + Sync + 'static) {
        self.reflector.listeners.write().push(Arc::new(listener));
    }

    /// The client that it watches with.
    pub fn client(&self) -> &Client {
        &self.reflector.client
    }

    /// Waits for the first full list, or until the cache is stopped.
    pub async fn synced(&self) {
        self.wait(|progress| progress.last_finished_list > 0).await;
    }

    /// Drops the watch, and waits until a new list has been read.
    pub(crate) async fn relist(&self) {
        let lists_before = self.progress().lists_started;
        self.reflector.relist.notify_one();
        self.wait(|progress| progress.last_finished_list > lists_before)
            .await;
    }

    pub(crate) fn stop_token(&self) -> &CancellationToken {
        &self.stop
    }

    /// Whether the watch has come as far as this resourceVersion.
    pub(crate) fn has_reached(&self, version: &str) -> bool {
        self.progress().version >= parse_version(version)
    }

    /// Waits until the cache is at least as new as a resourceVersion that the server has just
    /// returned.
    pub(crate) fn wait_for_version(&self, version: &str) -> impl Future<Output = ()> + use<K> {
        let cache = self.clone();
        let version = parse_version(version);
        // A list that starts after this call covers the write too, even if the object is gone by
        // then and no version as new as this one is left to see.
        let lists_before = self.progress().lists_started;
        async move {
            let is_reached = |progress: &Progress| {
                progress.version >= version || progress.last_finished_list > lists_before
            };
            cache.wait(is_reached).await;
        }
    }

    /// Waits until `is_done` holds for whatever the cache has under `key`.
    pub(crate) async fn wait_for_object(self, key: Key, is_done: impl Fn(Option<&K>) -> bool) {
        self.wait(|_| is_done(self.get(&key).as_deref())).await;
    }

    /// Checks `is_done` now and after each event, until it holds or the cache is stopped.
    async fn wait(&self, is_done: impl FnMut(&Progress) -> bool) {
        let mut progress = self.reflector.progress.subscribe();
        self.stop
            .run_until_cancelled(progress.wait_for(is_done))
            .await;
    }

    fn progress(&self) -> Progress {
        *self.reflector.progress.borrow()
    }

    fn store(&self) -> RwLockReadGuard<'_, Store<K>> {
        self.reflector.store.read()
    }

    /// The store, after building `index` if this is its first use.
    fn store_with(&self, index: &Index<K>) -> RwLockReadGuard<'_, Store<K>> {
        let store = self.store();
        if store.has_index(index) {
            return store;
        }
        drop(store);

        let mut store = self.reflector.store.write();
        store.add_index(index);
        RwLockWriteGuard::downgrade(store)
    }
}

/// Reads these objects under one lock, and decodes them after releasing it, so that the reflector
/// does not wait for the decoding.
fn unpack_all<K: Cached>(store: RwLockReadGuard<'_, Store<K>>, keys: &[Key]) -> Vec<Arc<K>> {
    let stored: Vec<Stored<K>> = keys.iter().filter_map(|key| store.get(key)).collect();
    drop(store);
    stored.iter().filter_map(Stored::unpack).collect()
}
