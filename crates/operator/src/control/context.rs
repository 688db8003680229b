//! What a manager's controllers share.

use crate::{
    cache::{Cache, Cached, is_namespaced},
    client::connect,
    leader::LeaseDeadline,
    metrics::Metrics,
};
use futures::future::{BoxFuture, join_all};
use kube::{Client, Config};
use parking_lot::Mutex;
use std::{
    any::{Any, TypeId},
    collections::HashMap,
    sync::Arc,
};
use tokio::sync::watch;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

/// Gives controllers their client and their caches.
///
/// The function that is passed to [`Registration::controller`](crate::Registration::controller)
/// gets a `Context`, and keeps clones of what the controller needs. All of a manager's controllers
/// get the same one, so each kind is watched once however many of them read it.
///
/// That function runs on every replica, before the leader is elected, so that a standby has warm
/// caches. It should start no work that changes anything.
///
/// # Example
///
/// ```
/// use slipway_operator::k8s_openapi::api::core::v1::ConfigMap;
/// use slipway_operator::{Cache, Context, kube::Client};
///
/// struct Greeter {
///     client: Client,
///     config_maps: Cache<ConfigMap>,
/// }
///
/// fn greeter(context: &Context) -> Greeter {
///     Greeter {
///         client: context.client().clone(),
///         config_maps: context.cache(),
///     }
/// }
/// ```
pub struct Context {
    client: Client,
    stop: CancellationToken,
    /// The one namespace to watch. `None` means all.
    namespace: Option<String>,
    shared: Mutex<HashMap<TypeId, Box<dyn Any + Send>>>,
    caches: Mutex<Vec<Arc<dyn AnyCache>>>,
    pub(super) field_manager: Arc<str>,
    pub(super) reconciles: TaskTracker,
    pub(crate) metrics: Arc<Metrics>,
    pub(crate) lease_deadline: LeaseDeadline,
    /// No reconcile begins while this is true.
    pub(crate) is_paused: watch::Sender<bool>,
}

/// What the manager does with a cache of any kind.
trait AnyCache: Send + Sync {
    fn wait_for_first_list(&self) -> BoxFuture<'_, ()>;
    fn wait_for_new_list(&self) -> BoxFuture<'_, ()>;
}

impl<K: Cached> AnyCache for Cache<K> {
    fn wait_for_first_list(&self) -> BoxFuture<'_, ()> {
        Box::pin(self.synced())
    }

    fn wait_for_new_list(&self) -> BoxFuture<'_, ()> {
        Box::pin(self.relist())
    }
}

impl Context {
    /// `client` must refuse writes after `lease_deadline`.
    pub(crate) fn new(
        client: Client,
        lease_deadline: LeaseDeadline,
        field_manager: String,
        namespace: Option<String>,
        metrics: Arc<Metrics>,
        stop: CancellationToken,
    ) -> Self {
        Self {
            client,
            stop,
            namespace,
            shared: Mutex::default(),
            caches: Mutex::default(),
            field_manager: field_manager.into(),
            reconciles: TaskTracker::new(),
            metrics,
            lease_deadline,
            is_paused: watch::Sender::default(),
        }
    }

    /// A client for the manager's own cluster.
    ///
    /// It refuses to write once the manager's Lease has run out, and closes a connection that is
    /// silent for 30 s. It never retries by itself, since a repeated create or eviction is not
    /// harmless. Prefer the [`Writer`](crate::Writer) for kinds that are cached: the next reconcile
    /// does not wait for the caches to show what this client wrote.
    pub fn client(&self) -> &Client {
        &self.client
    }

    /// Returns a function that makes clients for other clusters. They behave as
    /// [`client`](Self::client) does.
    pub fn connector(&self) -> impl Fn(Config) -> kube::Result<Client> + Send + Sync + use<> {
        let lease_deadline = self.lease_deadline.clone();
        move |config| connect(config, lease_deadline.clone())
    }

    /// The one namespace that the manager watches, or `None` if it watches all.
    pub fn watched_namespace(&self) -> Option<&str> {
        self.namespace.as_deref()
    }

    /// A token that is cancelled when the manager stops, for a controller's own background work.
    pub fn stopping(&self) -> CancellationToken {
        self.stop.child_token()
    }

    /// The cache of a kind. The first call starts it, and later calls return clones.
    ///
    /// No controller runs until every cache that was asked for here has its first list, so the
    /// manager needs the right to list and watch the kind. A manager that watches one namespace
    /// caches only that namespace's objects of a namespaced kind.
    pub fn cache<K: Cached>(&self) -> Cache<K> {
        self.shared(|| {
            let namespace = self.namespace.clone().filter(|_| is_namespaced::<K>());
            let cache = Cache::<K>::start_in(self.client.clone(), namespace, self.stopping());
            self.caches.lock().push(Arc::new(cache.clone()));
            cache
        })
    }

    /// Exports a gauge, whose name is the operator's, an underscore, and `name`.
    ///
    /// `sample` is called at each scrape. It returns every series, as the values of `labels` and
    /// the gauge's own value.
    pub fn gauge<const N: usize>(
        &self,
        name: &str,
        help: &str,
        labels: [&'static str; N],
        sample: impl Fn() -> Vec<([String; N], i64)> + Send + 'static,
    ) {
        let name = self.metrics.prefixed(name);
        self.metrics.gauge(&name, help, move || {
            let mut series = Vec::new();
            for (label_values, value) in sample() {
                series.push((labels.into_iter().zip(label_values).collect(), value));
            }
            series
        });
    }

    /// The one value of a type that several controllers use. The first to ask makes it.
    pub fn shared<T: Clone + Send + 'static>(&self, make: impl FnOnce() -> T) -> T {
        let type_id = TypeId::of::<T>();
        if let Some(stored) = self.shared.lock().get(&type_id)
            && let Some(value) = stored.downcast_ref::<T>()
        {
            return value.clone();
        }

        // The lock is not held here, since `make` may ask for other shared values.
        let made = make();
        let mut shared = self.shared.lock();
        let stored = shared
            .entry(type_id)
            .or_insert_with(|| Box::new(made.clone()));
        stored.downcast_ref().cloned().unwrap_or(made)
    }

    /// Stops the caches, and makes every further write fail.
    pub(crate) fn stop(&self) {
        self.lease_deadline.expire();
        self.stop.cancel();
    }

    /// Waits until no reconcile is running. One that blocks its thread outlasts its cancellation.
    pub(crate) async fn reconciles_ended(&self) {
        self.reconciles.close();
        self.reconciles.wait().await;
    }

    /// Waits until every cache has its first list.
    pub(crate) async fn caches_synced(&self) {
        let caches = self.caches.lock().clone();
        join_all(caches.iter().map(|cache| cache.wait_for_first_list())).await;
    }

    /// Makes every cache read a new list, and waits until all have.
    pub(crate) async fn relist_caches(&self) {
        let caches = self.caches.lock().clone();
        join_all(caches.iter().map(|cache| cache.wait_for_new_list())).await;
    }
}
