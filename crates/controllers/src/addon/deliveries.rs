//! Runs each delivery in a task of its own, remembers how it ended, and knows when the next is due.

use super::{
    delivery::{Delivery, Note},
    plan::{Goal, Order, Outcome},
};
use crate::{debounce::COALESCE, report::Wait, workloads::Connected};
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

/// Each holds its manifests and perhaps an OpenAPI document, so this bounds the memory.
const AT_ONCE: usize = 16;
const FIRST_RETRY: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub(super) struct Deliveries(Arc<Shared>);

struct Shared {
    client: Client,
    addons: Cache<ClusterAddon>,
    queue: OnceLock<Queue>,
    turns: Semaphore,
    /// By add-on, then by Cluster name.
    routes: Mutex<HashMap<Key, HashMap<String, Route>>>,
}

/// One add-on's way into one cluster.
struct Route {
    goal: Goal,
    /// Cancelled when the route is dropped or the connection is lost.
    closed: CancellationToken,
    _close_on_drop: DropGuard,
    /// When to repeat the last order. `None` while a delivery runs.
    due: Option<Instant>,
    failures: u32,
    last: Option<(Order, Outcome)>,
    notes: Vec<Note>,
}

impl Route {
    fn new(connected: &Connected, goal: Goal) -> Self {
        let closed = connected.closed.child_token();
        let _close_on_drop = closed.clone().drop_guard();
        Self {
            goal,
            closed,
            _close_on_drop,
            due: Some(Instant::now()),
            failures: 0,
            last: None,
            notes: Vec::new(),
        }
    }
}

impl Deliveries {
    pub(super) fn new(context: &Context) -> Self {
        let client = context.client().clone();
        let addons = context.cache();
        let (queue, routes) = Default::default();
        Self(Arc::new(Shared {
            client,
            addons,
            queue,
            turns: Semaphore::new(AT_ONCE),
            routes,
        }))
    }

    pub(super) fn report_to(&self, queue: &Queue) {
        self.0.queue.get_or_init(|| queue.clone());
    }

    pub(super) fn last(&self, addon: &ClusterAddon, cluster: &str) -> Option<(Order, Outcome)> {
        let routes = self.0.routes.lock();
        routes
            .get(&Key::of(addon))?
            .get(cluster)
            .filter(|route| !route.closed.is_cancelled())?
            .last
            .clone()
    }

    pub(super) fn take_notes(&self, addon: &ClusterAddon) -> Vec<Note> {
        let mut routes = self.0.routes.lock();
        let routes = routes
            .get_mut(&Key::of(addon))
            .into_iter()
            .flat_map(HashMap::values_mut);
        routes
            .flat_map(|route| std::mem::take(&mut route.notes))
            .collect()
    }

    /// Stops and forgets the add-on's deliveries to any other cluster, and those that work towards another goal.
    pub(super) fn keep_only(&self, addon: &ClusterAddon, orders: &BTreeMap<String, Order>) {
        let mut all = self.0.routes.lock();
        let key = Key::of(addon);
        let mut routes = all.remove(&key).unwrap_or_default();
        routes.retain(|cluster, route| {
            !route.closed.is_cancelled()
                && orders
                    .get(cluster)
                    .is_some_and(|order| order.goal == route.goal)
        });
        all.extend((!routes.is_empty()).then_some((key, routes)));
    }

    /// A running delivery is left to end first, so that two never write to one inventory.
    pub(super) fn start_if_due(
        &self,
        addon: &Arc<ClusterAddon>,
        cluster: String,
        order: Order,
        connected: Connected,
    ) {
        let mut routes = self.0.routes.lock();
        let key = Key::of(&**addon);
        // It may have gone during the reconcile, and then nothing would drop the route.
        if self
            .0
            .addons
            .get(&key)
            .is_none_or(|now| now.metadata.uid != addon.metadata.uid)
        {
            return;
        }
        let route = routes.entry(key).or_default().entry(cluster.clone());
        let route = route.or_insert_with(|| Route::new(&connected, order.goal));
        let is_new = route.last.as_ref().is_none_or(|(last, _)| *last != order);
        if route
            .due
            .take_if(|due| is_new || *due <= Instant::now())
            .is_some()
        {
            let management = self.0.client.clone();
            let workload = connected.workload.client().clone();
            let delivery = Delivery {
                management,
                workload,
                addon: addon.clone(),
                cluster,
                order,
            };
            let closed = route.closed.clone();
            tokio::spawn(
                closed
                    .clone()
                    .run_until_cancelled_owned(self.clone().run(delivery, closed)),
            );
        }
    }

    async fn run(self, delivery: Delivery, closed: CancellationToken) {
        let key = Key::of(&*delivery.addon);
        let cluster = delivery.cluster.clone();
        let order = delivery.order.clone();
        let period =
            Duration::from_secs(delivery.addon.spec.resync_seconds().unsigned_abs().into());
        let _turn = self.0.turns.acquire().await;
        let (outcome, notes) = AssertUnwindSafe(delivery.run())
            .catch_unwind()
            .await
            .unwrap_or_else(|_| {
                let obstacle = Some(Wait::new("InternalError", "the controller panicked"));
                (
                    Outcome {
                        obstacle,
                        ..Outcome::default()
                    },
                    Vec::new(),
                )
            });

        let mut routes = self.0.routes.lock();
        // Once closed, the route under this name is a successor.
        let route = routes
            .get_mut(&key)
            .and_then(|routes| routes.get_mut(&cluster))
            .filter(|_| !closed.is_cancelled());
        let Some(route) = route else { return };
        route.failures = if outcome.obstacle.is_some() {
            route.failures.saturating_add(1)
        } else {
            0
        };
        let delay = match route.failures {
            0 => period,
            failures => period.min(FIRST_RETRY.saturating_mul(2u32.saturating_pow(failures - 1))),
        };
        route.due = Some(Instant::now() + delay);
        route.last = Some((order, outcome));
        route.notes.extend(notes);
        self.0
            .queue
            .get()
            .into_iter()
            .for_each(|queue| queue.add_after(key.clone(), COALESCE));
    }
}
