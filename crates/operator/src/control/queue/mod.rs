//! The objects that wait for a controller.

use super::{
    next::Next,
    priority::{Position, Priority, PriorityQueue},
};
use crate::cache::{Cache, Cached, Key, is_namespaced};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::{Resource, ResourceExt};
use parking_lot::Mutex;
use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
    time::Duration,
};
use tokio::{
    sync::Notify,
    time::{Instant, timeout_at},
};

const FIRST_BACKOFF: Duration = Duration::from_millis(100);
const MAX_BACKOFF: Duration = Duration::from_secs(300);
/// Longer waits are cut short, so that no delay from an object's spec can overflow the clock.
const MAX_DELAY: Duration = Duration::from_secs(24 * 60 * 60);
/// How long an urgent object keeps its priority. A new object usually needs several reconciles,
/// and would gain little if only the first went ahead.
const URGENT_PERIOD: Duration = Duration::from_secs(10);

/// The keys of the objects that one controller has yet to reconcile.
///
/// The manager queues every object that changes. A controller gets its queue in
/// [`Controller::watch`](crate::Controller::watch), to queue objects for other reasons. Clones
/// share the queue, and no method waits, so it can be used from a cache's listener.
///
/// The queue holds each key at most once, however often it is added. A key that is added during its
/// own reconcile is reconciled once more afterwards. A key without an object is dropped.
///
/// # Order
///
/// Objects go by priority, and within a priority in the order that they were queued. An object
/// that is queued twice keeps the higher priority. From the highest:
///
/// 1. New objects for which [`is_urgent`](crate::Controller::is_urgent) holds.
/// 2. Objects that have changed, or were added here.
/// 3. Objects for which [`is_bulk`](crate::Controller::is_bulk) holds.
/// 4. Objects that were there when the controller started.
///
/// Every eighth turn goes to the object that has waited longest, so no priority starves.
///
/// # Example
///
/// Reconcile every ConfigMap in a namespace when that Namespace changes:
///
/// ```
/// use slipway_operator::k8s_openapi::api::core::v1::{ConfigMap, Namespace};
/// use slipway_operator::{Cache, Queue, kube::ResourceExt};
///
/// fn follow(queue: Queue, namespaces: &Cache<Namespace>, config_maps: Cache<ConfigMap>) {
///     namespaces.on_change(move |_old, new| {
///         if let Some(namespace) = new {
///             for key in config_maps.keys_in(&namespace.name_any()) {
///                 queue.add(key);
///             }
///         }
///     });
/// }
/// ```
#[derive(Clone, Default)]
pub struct Queue {
    state: Arc<Mutex<State>>,
    changed: Arc<Notify>,
}

#[derive(Default)]
struct State {
    /// Every key that is queued, running or has a timer.
    entries: HashMap<Key, Entry>,
    /// The keys that are queued and not running.
    ready: PriorityQueue,
    timers: BTreeSet<(Instant, Key)>,
    urgent_until: HashMap<Key, Instant>,
    last_sequence: u64,
}

#[derive(Default, PartialEq)]
struct Entry {
    /// Set while the object needs a reconcile that has not begun.
    queued: Option<Position>,
    /// Whether something other than a change to the object itself has queued it. If not, the change
    /// may be the controller's own write.
    is_triggered: bool,
    is_running: bool,
    timer: Option<Instant>,
    failures: u32,
}

/// A key that has been taken from the queue. The queue does not give it out again until it is
/// passed to `finish` or `put_back`.
pub(super) struct Item {
    pub(super) key: Key,
    pub(super) position: Position,
}

/// How a reconcile ended.
#[derive(Clone, Copy)]
pub(super) enum Outcome {
    /// It succeeded. The object runs again if it was queued meanwhile, for any reason.
    Done(Next),
    /// It succeeded. Changes to the object meanwhile are taken for its own writes, and ignored.
    DoneIgnoringChanges(Next),
    /// It failed. Changes are ignored here too, or its own status write would end the backoff.
    Failed,
}

impl Queue {
    /// Queues an object.
    pub fn add(&self, key: Key) {
        self.update(|state| state.trigger(key));
    }

    /// Queues an object after a delay, unless it is reconciled before then.
    ///
    /// The earliest of several delays counts. So this debounces: a burst of calls causes one
    /// reconcile.
    pub fn add_after(&self, key: Key, delay: Duration) {
        self.update(|state| state.schedule(key, delay));
    }

    /// From now on, queues the `Owner` that controls an object whenever that object changes or is
    /// deleted. kube-runtime calls this `owns`.
    pub fn follow_owned<Owner: Resource<DynamicType = (), Scope: 'static>>(
        &self,
        owned: &Cache<impl Cached>,
    ) {
        let queue = self.clone();
        let kind = Owner::kind(&()).into_owned();
        let group = Owner::group(&()).into_owned();
        let is_namespaced = is_namespaced::<Owner>();

        owned.on_change(move |old, new| {
            for object in [old, new].into_iter().flatten() {
                let Some(owner) = find_controller(object.owner_references(), &group, &kind) else {
                    continue;
                };
                let namespace = match &object.meta().namespace {
                    Some(namespace) if is_namespaced => namespace.as_str(),
                    _ => "",
                };
                queue.add(Key::new(namespace, &owner.name));
            }
        });
    }

    /// Queues an object because it has changed, which may be the controller's own doing.
    pub(super) fn add_changed(&self, key: Key, priority: Priority) {
        self.update(|state| {
            if priority == Priority::Urgent {
                state.make_urgent(key.clone());
            }
            state.enqueue(key, priority);
        });
    }

    /// Waits for the next object, among the priorities that `is_allowed` accepts.
    ///
    /// Only one task may wait here, since a change wakes only one. It is cancel safe.
    pub(super) async fn next(&self, is_allowed: impl Fn(Priority) -> bool) -> Item {
        loop {
            let wake_at = {
                let mut state = self.state.lock();
                state.fire_timers();
                if let Some(item) = state.take(&is_allowed) {
                    return item;
                }
                state.next_timer()
            };
            // A change since the lock was released is not missed: `Notify` stores the wake-up.
            timeout_at(wake_at, self.changed.notified()).await.ok();
        }
    }

    /// Returns an item that was not reconciled. It keeps its place among those of its priority.
    pub(super) fn put_back(&self, item: Item) {
        self.update(|state| state.put_back(item));
    }

    /// Ends an object's turn, and queues or schedules it again as `outcome` asks.
    pub(super) fn finish(&self, key: Key, outcome: Outcome) {
        self.update(|state| state.finish(key, outcome));
    }

    /// How many objects are waiting for a worker.
    pub(super) fn depth(&self) -> usize {
        self.state.lock().ready.len()
    }

    /// How many objects have been taken and not yet finished.
    pub(super) fn running(&self) -> usize {
        let state = self.state.lock();
        let entries = state.entries.values();
        entries.filter(|entry| entry.is_running).count()
    }

    fn update(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.state.lock());
        self.changed.notify_one();
    }
}

impl State {
    fn entry(&mut self, key: &Key) -> &mut Entry {
        self.entries.entry(key.clone()).or_default()
    }

    fn trigger(&mut self, key: Key) {
        self.entry(&key).is_triggered = true;
        self.enqueue(key, Priority::Normal);
    }

    /// Queues an object, or raises its priority if it is queued already.
    fn enqueue(&mut self, key: Key, mut priority: Priority) {
        if self.is_urgent(&key) {
            priority = Priority::Urgent;
        }

        let entry = self.entries.entry(key.clone()).or_default();
        let sequence = match entry.queued {
            Some(earlier) if earlier.priority >= priority => return,
            Some(earlier) => {
                self.ready.remove(earlier);
                earlier.sequence
            }
            None => {
                self.last_sequence += 1;
                self.last_sequence
            }
        };

        let position = Position { priority, sequence };
        entry.queued = Some(position);
        if !entry.is_running {
            self.ready.insert(position, key);
        }
    }

    fn make_urgent(&mut self, key: Key) {
        let now = Instant::now();
        self.urgent_until.retain(|_, until| now < *until);
        self.urgent_until.insert(key, now + URGENT_PERIOD);
    }

    fn is_urgent(&self, key: &Key) -> bool {
        let until = self.urgent_until.get(key);
        until.is_some_and(|until| Instant::now() < *until)
    }

    /// Sets the object's timer, unless it has an earlier one.
    fn schedule(&mut self, key: Key, delay: Duration) {
        let due = Instant::now() + delay.min(MAX_DELAY);
        if self.entry(&key).timer.is_some_and(|other| other <= due) {
            return;
        }
        self.cancel_timer(&key);
        self.entry(&key).timer = Some(due);
        self.timers.insert((due, key));
    }

    fn cancel_timer(&mut self, key: &Key) {
        if let Some(due) = self.entry(key).timer.take() {
            self.timers.remove(&(due, key.clone()));
        }
    }

    fn fire_timers(&mut self) {
        let now = Instant::now();
        while let Some((due, key)) = self.timers.first().cloned()
            && due <= now
        {
            self.cancel_timer(&key);
            self.trigger(key);
        }
    }

    fn next_timer(&self) -> Instant {
        match self.timers.first() {
            Some((due, _)) => *due,
            None => Instant::now() + MAX_DELAY,
        }
    }

    fn take(&mut self, is_allowed: impl Fn(Priority) -> bool) -> Option<Item> {
        let (key, position) = self.ready.pop(is_allowed)?;
        self.cancel_timer(&key);

        let entry = self.entry(&key);
        entry.queued = None;
        entry.is_triggered = false;
        entry.is_running = true;
        Some(Item { key, position })
    }

    fn put_back(&mut self, item: Item) {
        let Item { key, mut position } = item;
        let entry = self.entry(&key);
        if let Some(queued_meanwhile) = entry.queued {
            position.priority = position.priority.max(queued_meanwhile.priority);
        }
        entry.queued = Some(position);
        entry.is_running = false;
        self.ready.insert(position, key);
    }

    fn finish(&mut self, key: Key, outcome: Outcome) {
        let entry = self.entries.entry(key.clone()).or_default();
        entry.is_running = false;

        let ignores_changes = !matches!(outcome, Outcome::Done(_));
        if ignores_changes && !entry.is_triggered {
            entry.queued = None;
        }

        let delay = match outcome {
            Outcome::Done(next) | Outcome::DoneIgnoringChanges(next) => {
                entry.failures = 0;
                next.delay()
            }
            Outcome::Failed => {
                entry.failures = entry.failures.saturating_add(1);
                Some(backoff(entry.failures))
            }
        };

        if let Some(position) = entry.queued {
            self.ready.insert(position, key);
        } else if let Some(delay) = delay {
            self.schedule(key, delay);
        } else if *entry == Entry::default() {
            self.entries.remove(&key);
        }
    }
}

/// The reference to the object's controller, if that is of this group and kind.
fn find_controller<'a>(
    owners: &'a [OwnerReference],
    group: &str,
    kind: &str,
) -> Option<&'a OwnerReference> {
    owners.iter().find(|owner| {
        let (owner_group, _) = slipway_apply::split_api_version(&owner.api_version);
        owner.controller == Some(true) && owner.kind == kind && owner_group == group
    })
}

/// Doubles with each failure. Up to a tenth is taken off at random, so that objects that failed
/// together do not all retry together.
fn backoff(failures: u32) -> Duration {
    let full = FIRST_BACKOFF
        .saturating_mul(2u32.saturating_pow(failures - 1))
        .min(MAX_BACKOFF);
    full.mul_f64(1.0 - fastrand::f64() / 10.0)
}

#[cfg(test)]
mod tests;
