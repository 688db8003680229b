//! What a manager's controllers share.

use super::right_of_way::RightOfWay;
use crate::{Cache, Cached, Operator, client::connect, leader::LeaseDeadline, metrics::Metrics};
use futures::future::{BoxFuture, join_all};
use kube::{Client, Config, core::NamespaceResourceScope};
use parking_lot::Mutex;
use std::{
    any::{Any, TypeId},
    collections::HashMap,
    sync::Arc,
};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

type Relister = Box<dyn Fn() -> BoxFuture<'static, ()> + Send>;

/// Gives controllers their client and caches when they are made.
pub struct Context {
    client: Client,
    stop: CancellationToken,
    pub(crate) field_manager: Arc<str>,
    pub(crate) metrics: Arc<Metrics>,
    metric_prefix: String,
    pub(crate) lease_deadline: LeaseDeadline,
    pub(super) right_of_way: RightOfWay,
    namespace: Option<String>,
    shared: Mutex<HashMap<TypeId, Box<dyn Any + Send>>>,
    unsynced: Mutex<Vec<BoxFuture<'static, ()>>>,
    relisters: Mutex<Vec<Relister>>,
    /// No reconcile begins while this is true.
    pub(crate) is_held: watch::Sender<bool>,
}

impl Context {
    pub(crate) fn new(
        config: Config,
        operator: &Operator,
        namespace: Option<String>,
        metrics: Arc<Metrics>,
        stop: CancellationToken,
    ) -> kube::Result<Self> {
        let lease_deadline = LeaseDeadline::default();
        Ok(Self {
            client: connect(config, lease_deadline.clone())?,
            stop,
            field_manager: operator.field_manager().into(),
            metrics,
            metric_prefix: operator.metric_prefix(),
            lease_deadline,
            right_of_way: RightOfWay::default(),
            namespace,
            shared: Mutex::default(),
            unsynced: Mutex::default(),
            relisters: Mutex::default(),
            is_held: watch::Sender::default(),
        })
    }

    /// A client for the manager's own cluster.
    ///
    /// It refuses to write once the manager's Lease has run out, and closes a connection that is silent for 30 s. It
    /// never retries by itself, since a repeated create or eviction is not harmless.
    pub fn client(&self) -> &Client {
        &self.client
    }

    /// Makes clients for other clusters, which behave as [`client`](Self::client) does.
    pub fn connector(&self) -> impl Fn(Config) -> kube::Result<Client> + Send + Sync + use<> {
        let lease_deadline = self.lease_deadline.clone();
        move |config| connect(config, lease_deadline.clone())
    }

    /// Cancelled when the manager stops, for a controller's own background work.
    pub fn stopping(&self) -> CancellationToken {
        self.stop.child_token()
    }

    /// The one cache of a kind. No controller runs until every cache that was asked for here has its first list.
    ///
    /// A manager that watches one namespace has only that namespace's objects of a namespaced kind.
    pub fn cache<K: Cached>(&self) -> Cache<K> {
        self.shared(|| {
            let is_namespaced = TypeId::of::<K::Scope>() == TypeId::of::<NamespaceResourceScope>();
            let cache = Cache::<K>::start_in(
                self.client.clone(),
                self.namespace.clone().filter(|_| is_namespaced),
                self.stopping(),
            );
            let waiting = cache.clone();
            self.unsynced
                .lock()
                .push(Box::pin(async move { waiting.synced().await }));
            let relisted = cache.clone();
            self.relisters
                .lock()
                .push(Box::new(move || Box::pin(relisted.list_again())));
            cache
        })
    }

    /// Exports the gauge `OPERATOR_NAME`. At each scrape, `sample` gives every series: its labels' values and its own.
    pub fn gauge<const N: usize>(
        &self,
        name: &str,
        help: &str,
        labels: [&'static str; N],
        sample: impl Fn() -> Vec<([String; N], i64)> + Send + 'static,
    ) {
        let labelled = move |(values, count): ([String; N], i64)| {
            (labels.into_iter().zip(values).collect(), count)
        };
        let series = move || sample().into_iter().map(labelled).collect();
        self.metrics
            .gauge(&format!("{}_{name}", self.metric_prefix), help, series);
    }

    /// The one value of a type that several controllers use. The first to ask makes it.
    pub fn shared<T: Clone + Send + 'static>(&self, make: impl FnOnce() -> T) -> T {
        let existing = self
            .shared
            .lock()
            .get(&TypeId::of::<T>())
            .and_then(|value| value.downcast_ref().cloned());
        existing.unwrap_or_else(|| {
            let value = make();
            self.shared
                .lock()
                .insert(TypeId::of::<T>(), Box::new(value.clone()));
            value
        })
    }

    /// Ends the caches and all writing.
    pub(crate) fn stop(&self) {
        self.lease_deadline.end();
        self.stop.cancel();
    }

    pub(crate) async fn list_again(&self) {
        let lists = Vec::from_iter(self.relisters.lock().iter().map(|relist| relist()));
        join_all(lists).await;
    }

    pub(crate) async fn caches_synced(&self) {
        let waits = std::mem::take(&mut *self.unsynced.lock());
        join_all(waits).await;
    }
}
