//! Calls a controller for each object in its queue.

use super::{
    Context, Controller, Next, Queue, WriteError, Writer,
    queue::{Load, Outcome},
    right_of_way::{RightOfWay, Taken},
};
use crate::{
    Cache, Key, describe,
    leader::LeaseDeadline,
    metrics::{Labels, Metrics, queue_labels},
};
use futures::{
    FutureExt,
    future::{BoxFuture, OptionFuture},
};
use kube::Resource;
use parking_lot::Mutex;
use std::{
    collections::HashMap,
    panic::{AssertUnwindSafe, catch_unwind},
    pin::pin,
    sync::{Arc, Weak},
    task::Poll,
    time::Instant,
};
use tokio::{
    sync::{OwnedMutexGuard, OwnedSemaphorePermit, Semaphore, SemaphorePermit, mpsc, watch},
    task::JoinSet,
};
use tracing::{Instrument, debug, info_span, warn};

/// How many objects one controller reconciles at once.
const WORKERS: usize = 16;
/// How many of those may be bulk work.
const BULK_WORKERS: usize = 3;
/// Further workers for urgent objects. There are several, since a slow provider can keep one for minutes.
const URGENT_WORKERS: usize = 4;

/// A controller that runs when polled, and whose reconciles all end when it is dropped.
pub(crate) type Runner = BoxFuture<'static, ()>;

struct Running<C: Controller> {
    controller: C,
    name: String,
    cache: Cache<C::Object>,
    queue: Queue,
    workers: Arc<Semaphore>,
    bulk: Semaphore,
    groups: Mutex<HashMap<String, Weak<tokio::sync::Mutex<()>>>>,
    field_manager: Arc<str>,
    metrics: Arc<Metrics>,
    is_held: watch::Receiver<bool>,
    lease_deadline: LeaseDeadline,
    right_of_way: RightOfWay,
}

pub(crate) fn prepare<C: Controller>(controller: C, name: String, context: &Context) -> Runner {
    let running = Running {
        controller,
        name,
        cache: context.cache(),
        queue: Queue::default(),
        workers: Arc::new(Semaphore::new(WORKERS)),
        bulk: Semaphore::new(BULK_WORKERS),
        groups: Mutex::default(),
        field_manager: context.field_manager.clone(),
        metrics: context.metrics.clone(),
        is_held: context.is_held.subscribe(),
        lease_deadline: context.lease_deadline.clone(),
        right_of_way: context.right_of_way.clone(),
    };
    Box::pin(Arc::new(running).run())
}

impl<C: Controller> Running<C> {
    async fn run(self: Arc<Self>) {
        let mut urgent = self.follow_changes();
        self.controller.watch(&self.queue);
        self.queue.recheck(self.cache.keys().into_iter());

        self.export_gauges();
        let mut tasks = JoinSet::new();
        loop {
            let next = async {
                (
                    self.workers.clone().acquire_owned().await.ok(),
                    self.queue.next().await,
                )
            };
            let (key, worker, way) = tokio::select! {
                Some((key, worker, way)) = urgent.recv() => (key, worker, Some(way)),
                (Some(worker), key) = next => (key, worker, None),
            };
            let span = info_span!("reconcile", controller = self.name, object = %key);
            let gives_way_to = if way.is_some() {
                RightOfWay::default()
            } else {
                self.right_of_way.clone()
            };
            let work = self
                .clone()
                .serve(key, worker, gives_way_to)
                .instrument(span);
            match way {
                Some(way) => tasks.spawn(way.use_for(work)),
                None => tasks.spawn(work),
            };
            while tasks.try_join_next().is_some() {}
        }
    }

    /// Queues each object that changes. Urgent ones come out here instead, with a worker and the right of way.
    fn follow_changes(
        self: &Arc<Self>,
    ) -> mpsc::UnboundedReceiver<(Key, OwnedSemaphorePermit, Taken)> {
        let running = Arc::downgrade(self);
        let (sender, urgent) = mpsc::unbounded_channel();
        let workers = Arc::new(Semaphore::new(URGENT_WORKERS));
        self.cache.on_change(move |old, new| {
            let Some((running, new)) = running.upgrade().zip(new) else {
                return;
            };
            let key = Key::of(new);
            let is_urgent = AssertUnwindSafe(|| running.controller.is_urgent(new));
            if old.is_none()
                && catch_unwind(is_urgent).unwrap_or(false)
                && let Ok(worker) = workers.clone().try_acquire_owned()
                && let Some(way) = running.right_of_way.take()
                && running.queue.take_unknown(&key)
            {
                sender.send((key, worker, way)).ok();
            } else {
                running.queue.add_changed(key);
            }
        });
        urgent
    }

    fn export_gauges(&self) {
        let gauge = |name, help, labels: Labels, read: fn(Load) -> usize| {
            let queue = self.queue.clone();
            self.metrics.gauge(name, help, move || {
                vec![(
                    labels.clone(),
                    read(queue.load()).try_into().unwrap_or(i64::MAX),
                )]
            });
        };
        let ours = || vec![("controller", self.name.clone())];
        gauge(
            "workqueue_depth",
            "Objects waiting",
            queue_labels(&self.name),
            |load| load.waiting,
        );
        gauge(
            "controller_runtime_active_workers",
            "Objects being reconciled",
            ours(),
            |load| load.running,
        );
        gauge(
            "controller_runtime_max_concurrent_reconciles",
            "The most at once",
            ours(),
            |_| WORKERS,
        );
    }

    async fn serve(
        self: Arc<Self>,
        key: Key,
        worker: OwnedSemaphorePermit,
        gives_way_to: RightOfWay,
    ) {
        let changes = self.cache.changes();
        let object = self.cache.get(&key);
        let (_turn, bulk, worker) = self.take_turn(object.as_deref(), worker).await;
        self.is_held.clone().wait_for(|is_held| !is_held).await.ok();
        if self.lease_deadline.is_expired() {
            return;
        }
        // It must show what the group's last reconcile wrote.
        let object = if self.cache.changes() == changes {
            object
        } else {
            self.cache.get(&key)
        };
        let Some(object) = object else {
            return self.queue.finish(key, Outcome::Done(Next::ON_CHANGE));
        };
        let observed_version = object.meta().resource_version.clone();

        let mut writer = Writer::new(self.field_manager.clone());
        let started = Instant::now();
        writer.lease_deadline = self.lease_deadline.clone();
        writer.right_of_way = gives_way_to;
        // Boxed, since it can take tens of kilobytes, and hundreds of tasks may be waiting for their turn above.
        let reconcile =
            AssertUnwindSafe(async { Box::pin(self.controller.reconcile(object, &writer)).await });
        let result = reconcile
            .catch_unwind()
            .await
            .unwrap_or_else(|_| Err("the controller panicked".into()));
        self.metrics
            .reconciled(&self.name, result.as_ref().ok().copied(), started.elapsed());

        drop((bulk, worker));
        let written_versions = writer.settle().await;
        let was_edited = || {
            let version = self
                .cache
                .get(&key)
                .and_then(|object| object.meta().resource_version.clone());
            version != observed_version && version.is_none_or(|it| !written_versions.contains(&it))
        };
        let outcome = match result {
            Ok(next) if !C::REVISITS_OWN_WRITES => Outcome::Settled(next),
            Ok(next) => Outcome::Done(next),
            Err(error) => {
                match error.downcast_ref().is_some_and(WriteError::is_outdated) {
                    true => debug!("another write came first; planning again"),
                    false => warn!(error = describe(&*error), "reconcile failed; retrying"),
                }
                Outcome::Failed {
                    was_edited: was_edited(),
                }
            }
        };
        self.queue.finish(key.clone(), outcome);
        // Looked at only now, so that no edit can come in unnoticed before the turn ends.
        if !C::REVISITS_OWN_WRITES && was_edited() {
            self.queue.add_changed(key);
        }
    }

    /// Waits for the rest of its group, and for room if it is bulk work. It holds no worker meanwhile.
    async fn take_turn(
        &self,
        object: Option<&C::Object>,
        worker: OwnedSemaphorePermit,
    ) -> (
        Option<OwnedMutexGuard<()>>,
        Option<SemaphorePermit<'_>>,
        Option<OwnedSemaphorePermit>,
    ) {
        let ask = |object| {
            catch_unwind(AssertUnwindSafe(|| {
                (
                    self.controller.group(object),
                    self.controller.is_bulk(object),
                )
            }))
            .ok()
        };
        let (group, is_bulk) = object.and_then(ask).unwrap_or_default();
        let mut wait = pin!(async {
            let turn =
                OptionFuture::from(group.map(|group| self.lock_of(group).lock_owned())).await;
            (
                turn,
                if is_bulk {
                    self.bulk.acquire().await.ok()
                } else {
                    None
                },
            )
        });
        if let Poll::Ready((turn, bulk)) = futures::poll!(&mut wait) {
            return (turn, bulk, Some(worker));
        }
        drop(worker);
        let (turn, bulk) = wait.await;
        (turn, bulk, self.workers.clone().acquire_owned().await.ok())
    }

    fn lock_of(&self, group: String) -> Arc<tokio::sync::Mutex<()>> {
        let mut groups = self.groups.lock();
        groups.retain(|_, lock| lock.strong_count() > 0);
        let lock = groups
            .get(&group)
            .and_then(Weak::upgrade)
            .unwrap_or_default();
        groups.insert(group, Arc::downgrade(&lock));
        lock
    }
}
