//! Takes objects from a controller's queue, and decides when each is reconciled.
//!
//! One task per controller makes these decisions, so they need no locks. Each reconcile is a task
//! of its own.

mod bulkheads;
mod groups;

use super::{
    context::Context,
    controller::{Bulkhead, Controller},
    next::Next,
    priority::Priority,
    queue::{Item, Outcome},
    worker::{Reconciled, Worker},
};
use crate::{
    cache::Key,
    metrics::{controller_labels, queue_labels},
};
use bulkheads::Bulkheads;
use futures::future::BoxFuture;
use groups::Groups;
use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};
use tokio::{sync::watch, task::JoinSet};
use tokio_util::task::TaskTracker;
use tracing::{Instrument, info_span};

/// How many objects one controller reconciles at once.
const WORKERS: usize = 16;
/// How many of those may be bulk work, which keeps a worker for long.
const BULK_WORKERS: usize = 3;
/// Further workers for urgent objects, since slow providers can keep all others for minutes.
const SPARE_WORKERS: usize = 4;

/// Runs a controller when it is polled. Dropping it aborts the reconciles. It ends only if a task
/// panics outside the controller's own code.
pub(crate) type ControllerFuture = BoxFuture<'static, ()>;

pub(crate) fn prepare<C: Controller>(
    controller: C,
    name: String,
    context: &Context,
) -> ControllerFuture {
    let runner = Runner {
        worker: Arc::new(Worker::new(controller, name, context)),
        reconciling: JoinSet::new(),
        bulk_count: 0,
        settling: JoinSet::new(),
        groups: Groups::default(),
        bulkheads: Bulkheads::default(),
        waiting_in_bulkheads: Arc::default(),
        tracker: context.reconciles.clone(),
    };
    Box::pin(runner.run(context.is_paused.subscribe()))
}

struct Runner<C: Controller> {
    worker: Arc<Worker<C>>,
    /// The calls to the controller that are in progress. Each counts as a busy worker.
    reconciling: JoinSet<(Reconciled, Hints)>,
    /// How many of those are bulk work.
    bulk_count: usize,
    /// Reconciles that wait for the caches to show their writes. Each returns its group.
    settling: JoinSet<Option<String>>,
    /// The groups that have an object reconciling or settling, with the items that wait for it.
    groups: Groups,
    bulkheads: Bulkheads,
    /// For the gauges. To the queue, such an object looks as if it were being reconciled.
    waiting_in_bulkheads: Arc<AtomicUsize>,
    /// Tells the manager whether any reconcile is still running when it stops.
    tracker: TaskTracker,
}

/// What the controller says about an object before it is reconciled.
#[derive(Default)]
struct Hints {
    group: Option<String>,
    bulkhead: Option<Bulkhead>,
    is_bulk: bool,
}

impl<C: Controller> Runner<C> {
    async fn run(mut self, mut is_paused: watch::Receiver<bool>) {
        // Listen before reading the keys, so that no object falls between the two.
        self.follow_changes();
        let queue = self.worker.queue.clone();
        self.worker.controller.watch(&queue);
        for key in self.worker.cache.keys() {
            queue.add_changed(key, Priority::Listed);
        }
        self.export_gauges();

        loop {
            let may_start = !*is_paused.borrow_and_update();
            while may_start && let Some(item) = self.bulkheads.next_ready() {
                self.start(item);
            }
            self.waiting_in_bulkheads
                .store(self.bulkheads.waiting(), Relaxed);

            let busy = self.reconciling.len() - self.bulkheads.busy();
            let busy_with_bulk = self.bulk_count;
            let has_worker = move |priority| has_worker_for(priority, busy, busy_with_bulk);

            tokio::select! {
                biased;
                Ok(()) = is_paused.changed() => {}
                Some(joined) = self.reconciling.join_next() => match joined {
                    Ok((reconciled, hints)) => self.settle(reconciled, hints),
                    Err(_) => return,
                },
                Some(joined) = self.settling.join_next() => match joined {
                    Ok(Some(group)) => self.release_group(&group),
                    Ok(None) => {}
                    Err(_) => return,
                },
                item = queue.next(has_worker), if may_start => self.start(item),
            }
            // A long queue is always ready, so let the caches and the reconciles have the thread.
            tokio::task::consume_budget().await;
        }
    }

    /// Starts a reconcile, unless the object must wait for a bulk worker, its bulkhead or its group.
    fn start(&mut self, mut item: Item) {
        let worker = self.worker.clone();
        let object = worker.cache.get(&item.key);
        let hints = match &object {
            Some(object) => hints(&worker.controller, object),
            None => Hints::default(),
        };

        // An object that was deleted or changed its group while it waited gives up its turn.
        if let Some(group) = self.groups.reserved_for(&item.key)
            && hints.group.as_ref() != Some(&group)
        {
            self.release_group(&group);
        }
        let Some(object) = object else {
            let outcome = Outcome::Done(Next::ON_CHANGE);
            worker.queue.finish(item.key, outcome);
            return;
        };

        // Whether an object is bulk work depends on other objects too, so it is known only now.
        if hints.is_bulk && item.position.priority != Priority::Bulk {
            item.position.priority = Priority::Bulk;
            worker.queue.put_back(item);
            return;
        }

        if let Some(bulkhead) = &hints.bulkhead {
            match self.bulkheads.admit(bulkhead, item) {
                Some(admitted) => item = admitted,
                None => return,
            }
        }
        if let Some(group) = &hints.group {
            match self.groups.acquire(group, item) {
                Some(acquired) => item = acquired,
                None => return,
            }
        }

        if hints.is_bulk {
            self.bulk_count += 1;
        }
        if let Some(bulkhead) = &hints.bulkhead {
            self.bulkheads.occupy(bulkhead);
        }
        let span = info_span!("reconcile", controller = worker.name, object = %item.key);
        let reconcile = async move { (worker.reconcile(item.key, object).await, hints) };
        self.reconciling
            .spawn(self.tracker.track_future(reconcile.instrument(span)));
    }

    /// Frees a reconcile's worker. Its object and its group stay busy until the caches catch up.
    fn settle(&mut self, reconciled: Reconciled, hints: Hints) {
        if hints.is_bulk {
            self.bulk_count -= 1;
        }
        if let Some(bulkhead) = &hints.bulkhead {
            self.bulkheads.release(bulkhead);
        }
        let worker = self.worker.clone();
        self.settling.spawn(async move {
            worker.finish(reconciled).await;
            hints.group
        });
    }

    fn release_group(&mut self, group: &str) {
        if let Some(item) = self.groups.release(group) {
            self.worker.queue.put_back(item);
        }
    }

    /// Queues each of the controller's own objects when it changes.
    fn follow_changes(&self) {
        // The worker owns the cache, so a strong reference in the listener would leak both.
        let worker = Arc::downgrade(&self.worker);
        self.worker.cache.on_change(move |old, new| {
            if let Some(new) = new
                && let Some(worker) = worker.upgrade()
            {
                let priority = if old.is_none() && is_urgent(&worker.controller, new) {
                    Priority::Urgent
                } else {
                    Priority::Normal
                };
                worker.queue.add_changed(Key::of(new), priority);
            }
        });
    }

    fn export_gauges(&self) {
        let name = &self.worker.name;
        let metrics = &self.worker.metrics;

        let queue = self.worker.queue.clone();
        let in_bulkheads = self.waiting_in_bulkheads.clone();
        metrics.single_gauge(
            "workqueue_depth",
            "Objects waiting",
            queue_labels(name),
            move || (queue.depth() + in_bulkheads.load(Relaxed)).try_into().ok(),
        );
        let queue = self.worker.queue.clone();
        let in_bulkheads = self.waiting_in_bulkheads.clone();
        metrics.single_gauge(
            "controller_runtime_active_workers",
            "Objects being reconciled",
            controller_labels(name),
            move || {
                queue
                    .running()
                    .saturating_sub(in_bulkheads.load(Relaxed))
                    .try_into()
                    .ok()
            },
        );
        metrics.single_gauge(
            "controller_runtime_max_concurrent_reconciles",
            "The most at once",
            controller_labels(name),
            || WORKERS.try_into().ok(),
        );
    }
}

fn has_worker_for(priority: Priority, busy: usize, busy_with_bulk: usize) -> bool {
    match priority {
        Priority::Urgent => busy < WORKERS + SPARE_WORKERS,
        Priority::Bulk => busy < WORKERS && busy_with_bulk < BULK_WORKERS,
        Priority::Normal | Priority::Listed => busy < WORKERS,
    }
}

/// A panic in the controller counts as no hints.
fn hints<C: Controller>(controller: &C, object: &C::Object) -> Hints {
    let ask = AssertUnwindSafe(|| Hints {
        group: controller.group(object),
        bulkhead: controller.bulkhead(object),
        is_bulk: controller.is_bulk(object),
    });
    catch_unwind(ask).unwrap_or_default()
}

/// A panic in the controller counts as no.
fn is_urgent<C: Controller>(controller: &C, object: &C::Object) -> bool {
    catch_unwind(AssertUnwindSafe(|| controller.is_urgent(object))).unwrap_or(false)
}

#[cfg(test)]
mod tests;
