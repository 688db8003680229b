//! Calls a controller for each object in its queue.

use super::{
    Context, Controller, Next, Queue, WriteError, Writer,
    queue::{Load, Outcome},
};
use crate::{
    Cache, Key, describe,
    leader::Mandate,
    metrics::{Labels, Metrics, queue_labels},
};
use futures::{FutureExt, future::BoxFuture};
use kube::Resource;
use parking_lot::Mutex;
use std::{
    collections::HashMap,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, Weak},
    time::Instant,
};
use tokio::{
    sync::{OwnedMutexGuard, OwnedSemaphorePermit, Semaphore, watch},
    task::JoinSet,
};
use tracing::{Instrument, debug, info_span, warn};

/// How many objects one controller reconciles at once.
const WORKERS: usize = 16;

/// A controller that runs when polled, and whose reconciles all end when it is dropped.
pub(crate) type Runner = BoxFuture<'static, ()>;

struct Running<C: Controller> {
    controller: C,
    name: String,
    cache: Cache<C::Object>,
    queue: Queue,
    workers: Arc<Semaphore>,
    groups: Mutex<HashMap<String, Weak<tokio::sync::Mutex<()>>>>,
    field_manager: Arc<str>,
    metrics: Arc<Metrics>,
    is_held: watch::Receiver<bool>,
    mandate: Mandate,
}

pub(crate) fn prepare<C: Controller>(controller: C, name: String, context: &Context) -> Runner {
    let running = Running {
        controller,
        name,
        cache: context.cache(),
        queue: Queue::default(),
        workers: Arc::new(Semaphore::new(WORKERS)),
        groups: Mutex::default(),
        field_manager: context.field_manager.clone(),
        metrics: context.metrics.clone(),
        is_held: context.is_held.subscribe(),
        mandate: context.mandate.clone(),
    };
    Box::pin(Arc::new(running).run())
}

impl<C: Controller> Running<C> {
    async fn run(self: Arc<Self>) {
        let queue = self.queue.clone();
        self.cache.on_change(move |_, new| new.into_iter().for_each(|object| queue.add_changed(Key::of(object))));
        self.controller.watch(&self.queue);
        self.queue.recheck(self.cache.all().iter().map(|object| Key::of(&**object)));

        self.export_gauges();
        let mut tasks = JoinSet::new();
        while let Ok(worker) = self.workers.clone().acquire_owned().await {
            let key = self.queue.next().await;
            while tasks.try_join_next().is_some() {}
            let span = info_span!("reconcile", controller = self.name, object = %key);
            tasks.spawn(self.clone().serve(key, worker).instrument(span));
        }
    }

    fn export_gauges(&self) {
        let gauge = |name, help, labels: Labels, read: fn(Load) -> usize| {
            let queue = self.queue.clone();
            self.metrics
                .gauge(name, help, move || vec![(labels.clone(), read(queue.load()).try_into().unwrap_or(i64::MAX))]);
        };
        let ours = || vec![("controller", self.name.clone())];
        gauge("workqueue_depth", "Objects waiting", queue_labels(&self.name), |load| load.waiting);
        gauge("controller_runtime_active_workers", "Objects being reconciled", ours(), |load| load.running);
        gauge("controller_runtime_max_concurrent_reconciles", "The most at once", ours(), |_| WORKERS);
    }

    async fn serve(self: Arc<Self>, key: Key, worker: OwnedSemaphorePermit) {
        let (_turn, worker) = self.take_turn(&key, worker).await;
        self.is_held.clone().wait_for(|is_held| !is_held).await.ok();
        if self.mandate.has_lapsed() {
            return;
        }
        // Read after the wait, so that it shows what the group's last reconcile wrote.
        let Some(object) = self.cache.get(&key) else { return self.queue.finish(key, Outcome::Done(Next::ON_CHANGE)) };
        let observed_version = object.meta().resource_version.clone();

        let (mut writer, started) = (Writer::new(self.field_manager.clone()), Instant::now());
        writer.mandate = self.mandate.clone();
        let reconcile = AssertUnwindSafe(async { self.controller.reconcile(object, &writer).await });
        let result = reconcile.catch_unwind().await.unwrap_or_else(|_| Err("the controller panicked".into()));
        self.metrics.reconciled(&self.name, result.as_ref().ok().copied(), started.elapsed());

        drop(worker);
        let written_versions = writer.settle().await;
        let outcome = match result {
            Ok(next) => Outcome::Done(next),
            Err(error) => {
                match error.downcast_ref().is_some_and(WriteError::is_outdated) {
                    true => debug!("another write came first; planning again"),
                    false => warn!(error = describe(&*error), "reconcile failed; retrying"),
                }
                let version = self.cache.get(&key).and_then(|object| object.meta().resource_version.clone());
                let is_ours = version == observed_version || version.is_some_and(|it| written_versions.contains(&it));
                Outcome::Failed { was_edited: !is_ours }
            }
        };
        self.queue.finish(key, outcome);
    }

    /// Waits until no other object of the same group is being served, and holds no worker meanwhile.
    async fn take_turn(
        &self,
        key: &Key,
        worker: OwnedSemaphorePermit,
    ) -> (Option<OwnedMutexGuard<()>>, Option<OwnedSemaphorePermit>) {
        let group = |object: Arc<_>| catch_unwind(AssertUnwindSafe(|| self.controller.group(&object))).ok()?;
        let Some(group) = self.cache.get(key).and_then(group) else {
            return (None, Some(worker));
        };
        let lock = {
            let mut groups = self.groups.lock();
            groups.retain(|_, lock| lock.strong_count() > 0);
            let lock = groups.get(&group).and_then(Weak::upgrade).unwrap_or_default();
            groups.insert(group, Arc::downgrade(&lock));
            lock
        };
        if let Ok(turn) = lock.clone().try_lock_owned() {
            return (Some(turn), Some(worker));
        }
        drop(worker);
        let turn = lock.lock_owned().await;
        (Some(turn), self.workers.clone().acquire_owned().await.ok())
    }
}
