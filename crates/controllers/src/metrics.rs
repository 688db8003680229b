//! The gauges that show the fleet. They read the objects' status at each scrape, so every replica has them.
//!
//! No series is about one Machine, so their number grows with the pools and the Clusters alone.

use crate::{
    fleet::{Fleet, parent},
    metadata::{is_deleting, namespace_of},
    ownership::controller_of,
    protection::PROTECTED,
    report::count,
};
use kube::ResourceExt;
use slipway_api::{
    v1beta1::{AddonClusterStatus, ClusterAddon, Machine, MachineHealthCheck},
    well_known::{
        condition::{READY, REMEDIATION_ALLOWED, STALLED, WORKLOAD_REACHABLE},
        phase,
    },
};
use slipway_core::Conditions;
use slipway_operator::{Context, Index};
use std::collections::BTreeMap;

/// Anybody may write a phase into a status, so all others count as this.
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
/// The reasons for which a health check leaves an unhealthy Machine as it is, though repair is allowed.
const HELD_REPAIRS: [&str; 5] = [
    PROTECTED,
    "BackingOff",
    "NotReplaceable",
    "VersionSkew",
    "WaitingForRepairs",
];

// A scrape that decoded every Machine would hold up the webhooks.
const BY_PHASE: Index<Machine> = Index::new("phase", |machine| {
    let phase = machine
        .status
        .as_ref()
        .and_then(|status| status.phase.as_deref());
    vec![
        phase
            .filter(|phase| PHASES.contains(phase))
            .unwrap_or(UNKNOWN)
            .to_owned(),
    ]
});
const UNREADY: Index<Machine> = Index::new("unready", |machine| {
    let is_ready = machine
        .status
        .as_ref()
        .is_some_and(|status| status.conditions.is_true(READY));
    Vec::from_iter((!is_ready && !is_deleting(machine)).then(String::new))
});

/// A deployment, or a set that has none.
struct Pool {
    labels: [String; 3],
    desired: i32,
    available: i32,
    is_stalled: bool,
}

pub(crate) fn export_machines(context: &Context) {
    let fleet = Fleet::new(context);
    // The first look builds an index, which costs nothing before the first list.
    by_phase(&fleet);
    unready(&fleet);

    let sampled = fleet.clone();
    context.gauge("machines", "Machines, by phase", ["phase"], move || {
        by_phase(&sampled)
    });
    let sampled = fleet.clone();
    context.gauge(
        "unready_machines",
        "Machines that are neither ready nor being deleted",
        POOL_LABELS,
        move || unready(&sampled),
    );
    let per_pool = |name: &str, help: &str, value: fn(&Pool) -> i32| {
        let sampled = fleet.clone();
        context.gauge(name, help, POOL_LABELS, move || {
            summed(
                pools(&sampled)
                    .iter()
                    .map(|pool| (pool.labels.clone(), value(pool).into())),
            )
        });
    };
    per_pool(
        "pool_desired_machines",
        "How many Machines a pool should have",
        |pool| pool.desired,
    );
    per_pool(
        "pool_available_machines",
        "How many of a pool's Machines are available",
        |pool| pool.available,
    );
    per_pool(
        "pool_stalled",
        "Whether a pool has failed, or its rollout is overdue",
        |pool| pool.is_stalled.into(),
    );
}

pub(crate) fn export_clusters(context: &Context) {
    let clusters = Fleet::new(context).clusters;
    context.gauge(
        "cluster_unreachable",
        "Whether a Cluster's API server fails to answer",
        ["namespace", "cluster"],
        move || {
            summed(clusters.all().iter().map(|cluster| {
                let is_down = cluster
                    .status
                    .as_ref()
                    .is_some_and(|status| is_false(&status.conditions, WORKLOAD_REACHABLE));
                (
                    [namespace_of(&**cluster).to_owned(), cluster.name_any()],
                    is_down.into(),
                )
            }))
        },
    );
}

pub(crate) fn export_health_checks(context: &Context) {
    let fleet = Fleet::new(context);
    let checks = context.cache::<MachineHealthCheck>();
    context.gauge(
        "repairs_blocked",
        "Health checks that hold back a pool's repairs",
        POOL_LABELS,
        move || {
            summed(checks.all().iter().flat_map(|check| {
                let is_blocked = check
                    .status
                    .as_ref()
                    .is_some_and(|status| are_repairs_blocked(&status.conditions));
                watched_pools(&fleet, check)
                    .into_iter()
                    .map(move |labels| (labels, is_blocked.into()))
            }))
        },
    );
}

pub(crate) fn export_addons(context: &Context) {
    let addons = context.cache::<ClusterAddon>();
    let labels = ["namespace", "cluster", "addon"];
    context.gauge(
        "addon_failed",
        "Whether an add-on has failed in a cluster",
        labels,
        move || summed(addons.all().iter().flat_map(|addon| addon_failures(addon))),
    );
}

fn by_phase(fleet: &Fleet) -> Vec<([String; 1], i64)> {
    PHASES
        .map(|phase| {
            (
                [phase.to_owned()],
                count(fleet.machines.find_keys(&BY_PHASE, phase).len()).into(),
            )
        })
        .into()
}

/// Machines of no pool count under an empty name.
fn unready(fleet: &Fleet) -> Vec<([String; 3], i64)> {
    let machines = fleet
        .machines
        .each(fleet.machines.find_keys(&UNREADY, ""))
        .map(|machine| {
            let set = parent(&fleet.sets, &*machine);
            let deployment = set
                .as_ref()
                .and_then(|set| parent(&fleet.deployments, &**set));
            let pool = deployment
                .map(|deployment| deployment.name_any())
                .or(set.map(|set| set.name_any()));
            (
                labels_of(
                    &*machine,
                    fleet.cluster_of_machine(&machine),
                    pool.unwrap_or_default(),
                ),
                1,
            )
        });
    summed(
        pools(fleet)
            .into_iter()
            .map(|pool| (pool.labels, 0))
            .chain(machines),
    )
}

fn pools(fleet: &Fleet) -> Vec<Pool> {
    let mut pools = Vec::new();
    for deployment in fleet
        .deployments
        .all()
        .iter()
        .filter(|deployment| !is_deleting(&***deployment))
    {
        let status = deployment.status.as_ref();
        pools.push(Pool {
            labels: labels_of(
                &**deployment,
                fleet.cluster_of_deployment(deployment),
                deployment.name_any(),
            ),
            desired: deployment.spec.replicas(),
            available: status
                .and_then(|status| status.available_replicas)
                .unwrap_or(0),
            is_stalled: status.is_some_and(|status| status.conditions.is_true(STALLED)),
        });
    }
    for set in fleet
        .sets
        .all()
        .iter()
        .filter(|set| controller_of(&***set).is_none() && !is_deleting(&***set))
    {
        let status = set.status.as_ref();
        pools.push(Pool {
            labels: labels_of(&**set, fleet.cluster_of_set(set), set.name_any()),
            desired: set.spec.replicas(),
            available: status
                .and_then(|status| status.available_replicas)
                .unwrap_or(0),
            is_stalled: status.is_some_and(|status| status.conditions.is_true(STALLED)),
        });
    }
    pools
}

/// A check that watches no pool counts under an empty name.
fn watched_pools(fleet: &Fleet, check: &MachineHealthCheck) -> Vec<[String; 3]> {
    let mut watched = Vec::new();
    for set in fleet.sets.in_namespace(namespace_of(check)) {
        let pool = parent(&fleet.deployments, &*set)
            .map_or_else(|| set.name_any(), |deployment| deployment.name_any());
        if check
            .spec
            .selector
            .matches(&set.spec.template.metadata.labels)
        {
            watched.push(labels_of(&*set, fleet.cluster_of_set(&set), pool));
        }
    }
    watched.sort();
    watched.dedup();
    if watched.is_empty() {
        vec![labels_of(check, None, String::new())]
    } else {
        watched
    }
}

fn are_repairs_blocked(conditions: &Conditions) -> bool {
    let reason = |type_: &str| {
        conditions
            .get(type_)
            .map_or("", |condition| condition.reason.as_str())
    };
    (is_false(conditions, REMEDIATION_ALLOWED) && reason(REMEDIATION_ALLOWED) != "Paused")
        || HELD_REPAIRS.contains(&reason(READY))
}

/// A failure that is in no cluster's row, such as a missing source, counts under an empty name.
fn addon_failures(addon: &ClusterAddon) -> Vec<([String; 3], i64)> {
    let Some(status) = &addon.status else {
        return Vec::new();
    };
    let mut series = Vec::new();
    for row in &status.clusters {
        let has_failed = AddonClusterStatus::FAILED_STATES.contains(&row.state.as_str())
            || row.state == "RequestFailed";
        series.push((
            labels_of(addon, Some(row.name.clone()), addon.name_any()),
            has_failed.into(),
        ));
    }
    if status.conditions.is_true(STALLED) && series.iter().all(|(_, failures)| *failures == 0) {
        series.push((labels_of(addon, None, addon.name_any()), 1));
    }
    series
}

fn labels_of(object: &impl kube::Resource, cluster: Option<String>, name: String) -> [String; 3] {
    [
        namespace_of(object).to_owned(),
        cluster.unwrap_or_default(),
        name,
    ]
}

fn is_false(conditions: &Conditions, type_: &str) -> bool {
    conditions
        .get(type_)
        .is_some_and(|condition| condition.status == "False")
}

/// Adds up the values that have the same labels.
fn summed<const N: usize>(
    values: impl Iterator<Item = ([String; N], i64)>,
) -> Vec<([String; N], i64)> {
    let mut sums = BTreeMap::new();
    for (labels, value) in values {
        *sums.entry(labels).or_default() += value;
    }
    sums.into_iter().collect()
}
