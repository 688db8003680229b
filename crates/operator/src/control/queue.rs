//! The objects that wait for a controller.

use super::{Next, lanes::Lanes};
use crate::{Cache, Cached, Key};
use kube::{Resource, ResourceExt, core::NamespaceResourceScope};
use parking_lot::Mutex;
use std::{
    any::TypeId,
    collections::{BTreeSet, HashMap, VecDeque},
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

/// One controller's queue. It holds each object at most once, however often it is added. Clones share it.
#[derive(Clone, Default)]
pub struct Queue(Arc<(Mutex<State>, Notify)>);

#[derive(Default)]
struct State {
    entries: HashMap<Key, Entry>,
    ready: Lanes,
    /// Objects to look at when nothing has changed, so that a restart does not hold up new work.
    recheck: VecDeque<Key>,
    timers: BTreeSet<(Instant, Key)>,
}

#[derive(Default, PartialEq)]
struct Entry {
    wanted: bool,
    /// Whether it is wanted for more than a change to the object itself.
    has_news: bool,
    running: bool,
    timer: Option<Instant>,
    failures: u32,
}

pub(super) struct Load {
    pub(super) waiting: usize,
    pub(super) running: usize,
}

/// How a reconcile ended.
pub(super) enum Outcome {
    Done(Next),
    /// As `Done`, and the object's changes since are the reconcile's own, which call for no other.
    Settled(Next),
    /// `was_edited` if somebody else has changed the object since the reconcile began.
    Failed {
        was_edited: bool,
    },
}

impl Queue {
    /// Queues an object.
    pub fn add(&self, key: Key) {
        self.change(|state| state.want(key, true));
    }

    /// Queues an object because it changed, which may be the controller's own doing.
    pub(super) fn add_changed(&self, key: Key) {
        self.change(|state| state.want(key, false));
    }

    /// Queues an object after a delay. A burst of calls then causes one reconcile.
    pub fn add_after(&self, key: Key, delay: Duration) {
        self.change(|state| state.schedule(key, delay));
    }

    /// From now on, queues the `Owner` that controls an object whenever that object changes or goes.
    pub fn follow_owned<Owner: Resource<DynamicType = (), Scope: 'static>>(
        &self,
        owned: &Cache<impl Cached>,
    ) {
        let queue = self.clone();
        let kind = Owner::kind(&()).into_owned();
        let group = Owner::group(&()).into_owned();
        let is_namespaced = TypeId::of::<Owner::Scope>() == TypeId::of::<NamespaceResourceScope>();
        owned.on_change(move |old, new| {
            for object in old.into_iter().chain(new) {
                let owner = object.owner_references().iter().find(|owner| {
                    let (owners_group, _) = slipway_apply::split_api_version(&owner.api_version);
                    owner.controller == Some(true) && owner.kind == kind && owners_group == group
                });
                let namespace = object
                    .namespace()
                    .filter(|_| is_namespaced)
                    .unwrap_or_default();
                owner
                    .into_iter()
                    .for_each(|owner| queue.add(Key::new(&namespace, &owner.name)));
            }
        });
    }

    pub(super) fn recheck(&self, keys: impl Iterator<Item = Key>) {
        self.change(|state| state.recheck.extend(keys));
    }

    /// Takes the next object, which stays out until [`finish`](Self::finish). Only one task may call this.
    pub(super) async fn next(&self) -> Key {
        loop {
            let wake_at = match self.0.0.lock().take_next() {
                Ok(key) => return key,
                Err(wake_at) => wake_at,
            };
            timeout_at(wake_at, self.0.1.notified()).await.ok();
        }
    }

    /// Takes an object out of turn, as [`next`](Self::next) would, unless the queue knows of it already.
    pub(super) fn take_unknown(&self, key: &Key) -> bool {
        let entries = &mut self.0.0.lock().entries;
        !entries.contains_key(key)
            && entries
                .insert(
                    key.clone(),
                    Entry {
                        running: true,
                        ..Entry::default()
                    },
                )
                .is_none()
    }

    pub(super) fn finish(&self, key: Key, outcome: Outcome) {
        self.change(|state| state.finish(key, outcome));
    }

    pub(super) fn load(&self) -> Load {
        let state = self.0.0.lock();
        Load {
            waiting: state.ready.len() + state.recheck.len(),
            running: state.entries.values().filter(|it| it.running).count(),
        }
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.0.0.lock());
        self.0.1.notify_one();
    }
}

impl State {
    fn want(&mut self, key: Key, is_news: bool) {
        let entry = self.entries.entry(key.clone()).or_default();
        entry.has_news |= is_news;
        if !std::mem::replace(&mut entry.wanted, true) && !entry.running {
            self.ready.push(key);
        }
    }

    fn schedule(&mut self, key: Key, delay: Duration) {
        let at = Instant::now() + delay.min(MAX_DELAY);
        if self
            .entries
            .get(&key)
            .and_then(|entry| entry.timer)
            .is_none_or(|earlier| at < earlier)
        {
            self.set_timer(key, Some(at));
        }
    }

    fn set_timer(&mut self, key: Key, at: Option<Instant>) {
        if let Some(old) =
            std::mem::replace(&mut self.entries.entry(key.clone()).or_default().timer, at)
        {
            self.timers.remove(&(old, key.clone()));
        }
        self.timers.extend(at.map(|at| (at, key)));
    }

    /// The next object, or else when to look again.
    fn take_next(&mut self) -> Result<Key, Instant> {
        let now = Instant::now();
        while let Some((_, key)) = self.timers.first().filter(|(at, _)| *at <= now).cloned() {
            self.set_timer(key.clone(), None);
            self.want(key, true);
        }
        let mut unseen = std::iter::from_fn(|| self.recheck.pop_front())
            .filter(|key| !self.entries.contains_key(key));
        let Some(key) = self.ready.pop().or_else(|| unseen.next()) else {
            return Err(self.timers.first().map_or(now + MAX_DELAY, |(at, _)| *at));
        };
        self.set_timer(key.clone(), None);
        let entry = self.entries.entry(key.clone()).or_default();
        entry.wanted = false;
        entry.has_news = false;
        entry.running = true;
        Ok(key)
    }

    fn finish(&mut self, key: Key, outcome: Outcome) {
        let entry = self.entries.entry(key.clone()).or_default();
        entry.running = false;
        let delay = match outcome {
            Outcome::Done(next) | Outcome::Settled(next) => {
                entry.wanted &= entry.has_news || matches!(outcome, Outcome::Done(_));
                entry.failures = 0;
                next.delay()
            }
            Outcome::Failed { was_edited } => {
                // Its own status write must not cut the backoff short.
                entry.wanted &= was_edited || entry.has_news;
                entry.failures = entry.failures.saturating_add(1);
                Some(backoff(entry.failures))
            }
        };
        if entry.wanted {
            self.ready.push(key);
        } else if let Some(delay) = delay {
            self.schedule(key, delay);
        } else if *entry == Entry::default() {
            self.entries.remove(&key);
        }
    }
}

/// Doubles with each failure, less up to a tenth so that objects that failed together spread out.
fn backoff(failures: u32) -> Duration {
    let full = FIRST_BACKOFF
        .saturating_mul(2u32.saturating_pow(failures - 1))
        .min(MAX_BACKOFF);
    full.mul_f64(1.0 - fastrand::f64() / 10.0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use futures::FutureExt;

    const DONE: Outcome = Outcome::Done(Next::ON_CHANGE);

    fn key(name: &str) -> Key {
        Key::new("default", name)
    }

    #[tokio::test]
    async fn an_object_runs_once_at_a_time_and_again_if_it_changed_meanwhile() {
        let queue = Queue::default();
        (0..3).for_each(|_| queue.add(key("a")));
        assert_eq!(queue.next().await, key("a"));
        queue.add(key("a"));
        assert_eq!(queue.next().now_or_never(), None);
        queue.finish(key("a"), DONE);
        assert_eq!(queue.next().await, key("a"));
        queue.finish(key("a"), DONE);
        assert_eq!(queue.next().now_or_never(), None);
        assert!(queue.0.0.lock().entries.is_empty());
    }

    #[tokio::test]
    async fn a_settled_object_runs_again_only_for_news() {
        let queue = Queue::default();
        queue.add(key("a"));
        for add in [Queue::add, Queue::add_changed] {
            assert_eq!(queue.next().now_or_never(), Some(key("a")));
            add(&queue, key("a"));
            queue.finish(key("a"), Outcome::Settled(Next::ON_CHANGE));
        }
        assert_eq!(queue.next().now_or_never(), None);
    }

    #[tokio::test]
    async fn an_object_taken_out_of_turn_is_not_given_out_twice() {
        let queue = Queue::default();
        queue.add(key("waiting"));
        assert_eq!(
            ["waiting", "new", "new"].map(|name| queue.take_unknown(&key(name))),
            [false, true, false]
        );
        queue.add(key("new"));
        assert_eq!(
            [queue.next().now_or_never(), queue.next().now_or_never()],
            [Some(key("waiting")), None]
        );
        queue.finish(key("new"), DONE);
        assert_eq!(queue.next().now_or_never(), Some(key("new")));
    }

    #[tokio::test]
    async fn changes_go_before_rechecks() {
        let queue = Queue::default();
        queue.recheck([key("old"), key("new")].into_iter());
        queue.add(key("new"));
        assert_eq!(
            [queue.next().await, queue.next().await],
            [key("new"), key("old")]
        );
        assert_eq!(queue.next().now_or_never(), None);
    }

    #[tokio::test(start_paused = true)]
    async fn backoff_is_per_object_ignores_its_own_writes_and_ends_with_a_success() {
        let queue = Queue::default();
        let fail = async |name| {
            queue.add_changed(key(name));
            queue.finish(key(name), Outcome::Failed { was_edited: false });
            let start = Instant::now();
            assert_eq!(queue.next().await, key(name));
            start.elapsed().as_millis()
        };
        for name in ["a", "b"] {
            queue.add(key(name));
            assert_eq!(queue.next().await, key(name));
        }
        for longest in [100, 200, 400, 800] {
            assert!((longest * 9 / 10..=longest + 1).contains(&fail("a").await));
        }
        assert!(fail("b").await <= 101);
        queue.finish(key("a"), Outcome::Done(Next::after(Duration::MAX)));
        queue.next().await;
        assert!(fail("a").await <= 101);
        assert!(backoff(u32::MAX) <= MAX_BACKOFF);

        queue.add(key("a"));
        assert_eq!(
            fail("a").await,
            0,
            "news from another kind is worth a try at once"
        );
    }
}
