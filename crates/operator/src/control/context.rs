//! What a manager's controllers share.

use crate::{Cache, Cached, metrics::Metrics};
use futures::future::{BoxFuture, join_all};
use kube::Client;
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
    shared: Mutex<HashMap<TypeId, Box<dyn Any + Send>>>,
    unsynced: Mutex<Vec<BoxFuture<'static, ()>>>,
    relisters: Mutex<Vec<Relister>>,
    /// No reconcile begins while this is true.
    pub(crate) is_held: watch::Sender<bool>,
}

impl Context {
    pub(crate) fn new(client: Client, field_manager: &str, metrics: Arc<Metrics>, stop: CancellationToken) -> Self {
        let (shared, unsynced, relisters, is_held) = Default::default();
        Self { client, stop, field_manager: field_manager.into(), metrics, shared, unsynced, relisters, is_held }
    }

    /// A client that never retries by itself, since a repeated create or eviction is not harmless.
    pub fn client(&self) -> &Client {
        &self.client
    }

    /// Cancelled when the manager stops, for a controller's own background work.
    pub fn stopping(&self) -> CancellationToken {
        self.stop.child_token()
    }

    /// The one cache of a kind. No controller runs until every cache that was asked for here has its first list.
    pub fn cache<K: Cached>(&self) -> Cache<K> {
        self.shared(|| {
            let cache = Cache::<K>::start(self.client.clone(), self.stopping());
            let waiting = cache.clone();
            self.unsynced.lock().push(Box::pin(async move { waiting.synced().await }));
            let relisted = cache.clone();
            self.relisters.lock().push(Box::new(move || Box::pin(relisted.list_again())));
            cache
        })
    }

    /// The one value of a type that several controllers use. The first to ask makes it.
    pub fn shared<T: Clone + Send + 'static>(&self, make: impl FnOnce() -> T) -> T {
        let existing = self.shared.lock().get(&TypeId::of::<T>()).and_then(|value| value.downcast_ref().cloned());
        existing.unwrap_or_else(|| {
            let value = make();
            self.shared.lock().insert(TypeId::of::<T>(), Box::new(value.clone()));
            value
        })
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
