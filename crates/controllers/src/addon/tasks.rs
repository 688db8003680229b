//! Runs each sync in a task of its own, remembers how it ended, and knows when the next is due.

use super::{
    goal::Goal,
    sync::{ClusterSync, Event, SyncInput, SyncResult},
};
use crate::{
    debounce::SHORT_DELAY, metadata::uid_of, moving::is_moving, report::Wait, workloads::Connected,
};
use futures::FutureExt;
use kube::Client;
use parking_lot::Mutex;
use slipway_api::v1beta1::ClusterAddon;
use slipway_operator::{Cache, Context, Key, Queue};
use std::{
    collections::{BTreeMap, HashMap},
    panic::AssertUnwindSafe,
    sync::{Arc, OnceLock},
    time::Duration,
};
use tokio::{sync::Semaphore, time::Instant};
use tokio_util::sync::{CancellationToken, DropGuard};

/// Each sync holds its manifests and perhaps an OpenAPI document, so this bounds the memory.
const MAX_CONCURRENT_SYNCS: usize = 16;
/// The pause after a first failure. It doubles with each further one, up to the resync period.
const FIRST_RETRY: Duration = Duration::from_secs(2);

/// The background syncs of all add-ons. Clones share them.
#[derive(Clone)]
pub(super) struct SyncTasks(Arc<Shared>);

struct Shared {
    client: Client,
    addons: Cache<ClusterAddon>,
    queue: OnceLock<Queue>,
    permits: Semaphore,
    /// By the add-on's UID, and then by the Cluster's name. An add-on that is created again under
    /// the same name must not see the results of its predecessor.
    states: Mutex<HashMap<String, HashMap<String, SyncState>>>,
}

/// The syncs of one add-on to one cluster. Dropping it stops the one that is running.
struct SyncState {
    goal: Goal,
    /// Cancelled when this is dropped, or the connection to the cluster is lost.
    closed: CancellationToken,
    _close_on_drop: DropGuard,
    /// When to repeat the last sync. This is `None` while one is running.
    due: Option<Instant>,
    /// How many syncs in a row have failed.
    failures: u32,
    last: Option<(SyncInput, SyncResult)>,
    /// The events that no reconcile has recorded yet.
    events: Vec<Event>,
}

impl SyncState {
    fn new(connected: &Connected, goal: Goal) -> Self {
        let closed = connected.closed.child_token();
        Self {
            goal,
            closed: closed.clone(),
            _close_on_drop: closed.drop_guard(),
            due: Some(Instant::now()),
            failures: 0,
            last: None,
            events: Vec::new(),
        }
    }

    /// Whether to start a sync now. A running one always ends first, so that two never write to one
    /// inventory.
    fn is_due(&self, input: &SyncInput) -> bool {
        let Some(due) = self.due else {
            return false;
        };
        let is_new = self.last.as_ref().is_none_or(|(last, _)| last != input);
        is_new || due <= Instant::now()
    }

    /// Keeps the result of a sync, and schedules the next.
    fn finish(&mut self, input: SyncInput, result: SyncResult, resync_period: Duration) {
        let mut delay = resync_period;
        if result.failure.is_some() {
            delay = delay.min(FIRST_RETRY.saturating_mul(2_u32.saturating_pow(self.failures)));
            self.failures = self.failures.saturating_add(1);
        } else {
            self.failures = 0;
        }
        self.due = Some(Instant::now() + delay);
        self.last = Some((input, result));
    }
}

impl SyncTasks {
    pub(super) fn new(context: &Context) -> Self {
        Self(Arc::new(Shared {
            client: context.client().clone(),
            addons: context.cache(),
            queue: OnceLock::new(),
            permits: Semaphore::new(MAX_CONCURRENT_SYNCS),
            states: Mutex::default(),
        }))
    }

    /// Has each sync that ends put its add-on in this queue.
    pub(super) fn report_to(&self, queue: &Queue) {
        self.0.queue.get_or_init(|| queue.clone());
    }

    /// The last sync to the cluster that ended, unless the connection has been lost since.
    pub(super) fn last_sync(
        &self,
        addon: &ClusterAddon,
        cluster: &str,
    ) -> Option<(SyncInput, SyncResult)> {
        let states = self.0.states.lock();
        let state = states.get(uid_of(addon))?.get(cluster)?;
        if state.closed.is_cancelled() {
            return None;
        }
        state.last.clone()
    }

    /// The events of the syncs that have ended since the last call.
    pub(super) fn take_events(&self, addon: &ClusterAddon) -> Vec<Event> {
        let mut events = Vec::new();
        if let Some(by_cluster) = self.0.states.lock().get_mut(uid_of(addon)) {
            for state in by_cluster.values_mut() {
                events.append(&mut state.events);
            }
        }
        events
    }

    /// Stops and forgets the add-on's syncs, except those whose cluster and goal are in `planned`.
    pub(super) fn retain(&self, addon: &ClusterAddon, planned: &BTreeMap<String, SyncInput>) {
        if let Some(by_cluster) = self.0.states.lock().get_mut(uid_of(addon)) {
            by_cluster.retain(|cluster, state| {
                let is_planned = planned
                    .get(cluster)
                    .is_some_and(|input| input.goal == state.goal);
                is_planned && !state.closed.is_cancelled()
            });
        }
    }

    /// Stops and forgets all syncs of an add-on that has left the cache, or is being moved.
    pub(super) fn stop_all(&self, addon: &ClusterAddon) {
        self.0.states.lock().remove(uid_of(addon));
    }

    /// Starts a sync if none is running, and either its input has changed or its time has come.
    pub(super) fn start_if_due(
        &self,
        addon: &Arc<ClusterAddon>,
        cluster: String,
        input: SyncInput,
        connected: &Connected,
    ) {
        let uid = uid_of(&**addon);
        let mut states = self.0.states.lock();

        // The add-on may have gone or begun to move during the reconcile, and then nothing would
        // stop the task. The lock is taken before this check, so later `stop_all` finds the task.
        let cached = self.0.addons.get(&Key::of(&**addon));
        if cached.is_none_or(|cached| uid_of(&*cached) != uid || is_moving(&*cached)) {
            return;
        }

        let state = states
            .entry(uid.to_owned())
            .or_default()
            .entry(cluster.clone())
            .or_insert_with(|| SyncState::new(connected, input.goal));
        if !state.is_due(&input) {
            return;
        }
        state.due = None;

        let sync = ClusterSync {
            management: self.0.client.clone(),
            workload: connected.workload.client().clone(),
            addon: addon.clone(),
            cluster,
            input,
        };
        let task = self.clone().run(sync, state.closed.clone());
        tokio::spawn(state.closed.clone().run_until_cancelled_owned(task));
    }

    async fn run(self, sync: ClusterSync, closed: CancellationToken) {
        let syncing = AssertUnwindSafe(sync.run(&self.0.permits));
        let (result, events) = match syncing.catch_unwind().await {
            Ok(ended) => ended,
            Err(_panic) => {
                let result = SyncResult {
                    failure: Some(Wait::new("InternalError", "the controller panicked")),
                    ..SyncResult::default()
                };
                (result, Vec::new())
            }
        };

        let addon = &*sync.addon;
        let mut states = self.0.states.lock();
        // If this sync was stopped, any state under the same names belongs to a later one.
        if closed.is_cancelled() {
            return;
        }
        let by_cluster = states.get_mut(uid_of(addon));
        let Some(state) = by_cluster.and_then(|states| states.get_mut(&sync.cluster)) else {
            return;
        };
        let resync_period = Duration::from_secs(addon.spec.resync_seconds().unsigned_abs().into());
        state.finish(sync.input, result, resync_period);
        state.events.extend(events);
        drop(states);

        if let Some(queue) = self.0.queue.get() {
            queue.add_after(Key::of(addon), SHORT_DELAY);
        }
    }
}
