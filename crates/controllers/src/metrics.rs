//! The gauges that show the fleet.
//!
//! They read the objects' status from the caches at each scrape, so every replica has them. No
//! series is about one Machine, so their number grows only with the pools and the Clusters.

use crate::{
    fleet::{Fleet, parent},
    metadata::{is_deleting, namespace_of},
    pool::kinds::{PoolKind, PoolSummary},
    protection::PROTECTED,
    report::count,
    stand_aside::NodeFinder,
};
use kube::{Resource, ResourceExt};
use parking_lot::Mutex;
use slipway_api::{
    v1beta1::{AddonClusterStatus, ClusterAddon, Machine, MachineHealthCheck, MachineSet},
    well_known::{
        condition::{READY, REMEDIATION_ALLOWED, STALLED, WORKLOAD_REACHABLE},
        phase,
    },
};
use slipway_core::Conditions;
use slipway_operator::{Context, Index, StandAside};
use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
};

/// Anybody may write a phase into a status, so all phases that we do not know count as this one.
const UNKNOWN: &str = "Unknown";
const PHASES: [&str; 7] = [
    phase::PENDING,
    phase::PROVISIONING,
    phase::PROVISIONED,
    phase::RUNNING,
    phase::DELETING,
    phase::FAILED,
    UNKNOWN,
];
const POOL_LABELS: [&str; 3] = ["namespace", "cluster", "pool"];
/// The reasons for which a health check leaves an unhealthy Machine alone, though remediation is
/// allowed.
const BLOCKED_REPAIR_REASONS: [&str; 5] = [
    PROTECTED,
    "BackingOff",
    "NotReplaceable",
    "VersionSkew",
    "WaitingForRepairs",
];

// These two indexes spare a scrape from decoding every Machine.
const BY_PHASE: Index<Machine> = Index::new("phase", |machine| {
    let status = machine.status.as_ref();
    match status.and_then(|status| status.phase.as_deref()) {
        Some(phase) if PHASES.contains(&phase) => vec![phase.to_owned()],
        _ => vec![UNKNOWN.to_owned()],
    }
});
/// Files the Machines that are neither ready nor being deleted under the empty string.
const UNREADY: Index<Machine> = Index::new("unready", |machine| {
    let status = machine.status.as_ref();
    let is_ready = status.is_some_and(|status| status.conditions.is_true(READY));
    if is_ready || is_deleting(machine) {
        Vec::new()
    } else {
        vec![String::new()]
    }
});

/// The values of a series' labels: a namespace, a Cluster, and a pool or an add-on.
type Labels = [String; 3];

/// Every deployment, and every set that has none, with the labels of its series.
type Pools = Vec<(Labels, PoolSummary)>;

/// Lists the pools once per scrape, for all the gauges that show them.
struct PoolSampler {
    fleet: Fleet,
    last: Mutex<PoolSample>,
}

#[derive(Default)]
struct PoolSample {
    pools: Arc<Pools>,
    /// The gauges that have read these pools.
    readers: HashSet<&'static str>,
}

impl PoolSampler {
    /// A scrape samples each gauge once, so a gauge that asks a second time begins a new scrape.
    fn pools_for(&self, gauge: &'static str) -> Arc<Pools> {
        let mut last = self.last.lock();
        if last.readers.is_empty() || last.readers.contains(gauge) {
            last.pools = Arc::new(list_pools(&self.fleet));
            last.readers.clear();
        }
        last.readers.insert(gauge);
        last.pools.clone()
    }
}

pub(crate) fn export_machines(context: &Context, stand_aside: StandAside) {
    let fleet = Fleet::new(context);
    // An index is built on its first use. Doing that here, while the cache is still empty, spares
    // the first scrape from decoding every Machine with the cache locked.
    fleet.machines.find_keys(&BY_PHASE, "");
    fleet.machines.find_keys(&UNREADY, "");

    let sampler = Arc::new(PoolSampler {
        fleet: fleet.clone(),
        last: Mutex::default(),
    });
    context.gauge("machines", "Machines, by phase", ["phase"], move || {
        machines_by_phase(&fleet)
    });
    export_unready_machines(
        context,
        sampler.clone(),
        NodeFinder::new(context, stand_aside),
    );
    export_pool_gauge(
        context,
        sampler.clone(),
        "pool_desired_machines",
        "How many Machines a pool should have",
        |pool| pool.desired.into(),
    );
    export_pool_gauge(
        context,
        sampler.clone(),
        "pool_available_machines",
        "How many of a pool's Machines are available",
        |pool| pool.available.into(),
    );
    export_pool_gauge(
        context,
        sampler,
        "pool_stalled",
        "Whether a pool has failed, or its rollout is overdue",
        |pool| pool.is_stalled.into(),
    );
}

/// Machines of no pool count under an empty pool name.
fn export_unready_machines(context: &Context, sampler: Arc<PoolSampler>, nodes: NodeFinder) {
    let name = "unready_machines";
    let help = "Machines that are neither ready nor being deleted";
    context.gauge(name, help, POOL_LABELS, move || {
        let mut series = Vec::new();
        // A pool whose Machines are all ready still has a series.
        for (labels, _) in sampler.pools_for(name).iter() {
            series.push((labels.clone(), 0));
        }

        let fleet = &sampler.fleet;
        for machine in fleet.machines.each(fleet.machines.find_keys(&UNREADY, "")) {
            if nodes.is_ready_elsewhere(&machine) {
                continue;
            }
            let cluster = fleet.cluster_of_machine(&machine);
            let pool = match parent(&fleet.sets, &*machine) {
                Some(set) => pool_name(fleet, &set),
                None => String::new(),
            };
            series.push((labels_of(&*machine, cluster, pool), 1));
        }
        sum_by_labels(series)
    });
}

fn export_pool_gauge(
    context: &Context,
    sampler: Arc<PoolSampler>,
    name: &'static str,
    help: &str,
    value: fn(&PoolSummary) -> i64,
) {
    context.gauge(name, help, POOL_LABELS, move || {
        let mut series = Vec::new();
        for (labels, pool) in sampler.pools_for(name).iter() {
            series.push((labels.clone(), value(pool)));
        }
        sum_by_labels(series)
    });
}

pub(crate) fn export_clusters(context: &Context) {
    let clusters = Fleet::new(context).clusters;
    let help = "Whether a Cluster's API server fails to answer";
    let labels = ["namespace", "cluster"];
    context.gauge("cluster_unreachable", help, labels, move || {
        let mut series = Vec::new();
        for cluster in clusters.all() {
            let status = cluster.status.as_ref();
            let is_unreachable =
                status.is_some_and(|status| is_false(&status.conditions, WORKLOAD_REACHABLE));
            let labels = [namespace_of(&*cluster).to_owned(), cluster.name_any()];
            series.push((labels, is_unreachable.into()));
        }
        series
    });
}

pub(crate) fn export_health_checks(context: &Context) {
    let fleet = Fleet::new(context);
    let checks = context.cache::<MachineHealthCheck>();
    let help = "Health checks that hold back a pool's repairs";
    context.gauge("repairs_blocked", help, POOL_LABELS, move || {
        let mut series = Vec::new();
        for check in checks.all() {
            let status = check.status.as_ref();
            let is_blocked = status.is_some_and(|status| are_repairs_blocked(&status.conditions));
            for labels in watched_pools(&fleet, &check) {
                series.push((labels, is_blocked.into()));
            }
        }
        sum_by_labels(series)
    });
}

pub(crate) fn export_addons(context: &Context) {
    let addons = context.cache::<ClusterAddon>();
    let help = "Whether an add-on has failed in a cluster";
    let labels = ["namespace", "cluster", "addon"];
    context.gauge("addon_failed", help, labels, move || {
        let mut series = Vec::new();
        for addon in addons.all() {
            series.extend(addon_failures(&addon));
        }
        sum_by_labels(series)
    });
}

/// The phases are counted one after another, so a Machine that changes its phase meanwhile may be
/// off by one in a single scrape.
fn machines_by_phase(fleet: &Fleet) -> Vec<([String; 1], i64)> {
    let mut series = Vec::new();
    for phase in PHASES {
        let machines = fleet.machines.find_keys(&BY_PHASE, phase);
        series.push(([phase.to_owned()], count(machines.len()).into()));
    }
    series
}

fn list_pools(fleet: &Fleet) -> Pools {
    let mut pools = Vec::new();
    for kind in PoolKind::ALL {
        for (pool, cluster) in kind.top_level(fleet) {
            if pool.is_deleting {
                continue;
            }
            let labels = [
                pool.key.namespace().to_owned(),
                cluster.unwrap_or_default(),
                pool.key.name().to_owned(),
            ];
            pools.push((labels, pool));
        }
    }
    pools
}

/// The name of the set's deployment, or else its own.
fn pool_name(fleet: &Fleet, set: &MachineSet) -> String {
    match parent(&fleet.deployments, set) {
        Some(deployment) => deployment.name_any(),
        None => set.name_any(),
    }
}

/// A check that watches no pool counts under an empty pool name.
fn watched_pools(fleet: &Fleet, check: &MachineHealthCheck) -> Vec<Labels> {
    let selector = &check.spec.selector;
    let mut watched = Vec::new();
    for set in fleet.sets.in_namespace(namespace_of(check)) {
        if selector.matches(&set.spec.template.metadata.labels) {
            let cluster = fleet.cluster_of_set(&set);
            watched.push(labels_of(&*set, cluster, pool_name(fleet, &set)));
        }
    }
    watched.sort();
    watched.dedup();

    if watched.is_empty() {
        watched.push(labels_of(check, None, String::new()));
    }
    watched
}

fn are_repairs_blocked(conditions: &Conditions) -> bool {
    let is_stopped = conditions
        .get(REMEDIATION_ALLOWED)
        .is_some_and(|allowed| allowed.status == "False" && allowed.reason != "Paused");
    let is_waiting = conditions
        .get(READY)
        .is_some_and(|ready| BLOCKED_REPAIR_REASONS.contains(&ready.reason.as_str()));
    is_stopped || is_waiting
}

/// A failure that belongs to no cluster, such as a missing source, counts under an empty name.
fn addon_failures(addon: &ClusterAddon) -> Vec<(Labels, i64)> {
    let Some(status) = &addon.status else {
        return Vec::new();
    };
    let mut series = Vec::new();
    for cluster in &status.clusters {
        let has_failed = AddonClusterStatus::FAILED_STATES.contains(&cluster.state.as_str())
            || cluster.state == "RequestFailed";
        let labels = labels_of(addon, Some(cluster.name.clone()), addon.name_any());
        series.push((labels, has_failed.into()));
    }
    if status.conditions.is_true(STALLED) && series.iter().all(|(_, failures)| *failures == 0) {
        series.push((labels_of(addon, None, addon.name_any()), 1));
    }
    series
}

fn labels_of(object: &impl Resource, cluster: Option<String>, name: String) -> Labels {
    let namespace = namespace_of(object).to_owned();
    [namespace, cluster.unwrap_or_default(), name]
}

fn is_false(conditions: &Conditions, type_: &str) -> bool {
    conditions
        .get(type_)
        .is_some_and(|condition| condition.status == "False")
}

/// Adds up the values that have the same labels.
fn sum_by_labels(series: Vec<(Labels, i64)>) -> Vec<(Labels, i64)> {
    let mut sums = BTreeMap::new();
    for (labels, value) in series {
        *sums.entry(labels).or_default() += value;
    }
    sums.into_iter().collect()
}
