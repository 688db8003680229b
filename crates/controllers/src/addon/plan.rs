//! What each cluster is to be given or relieved of, and what to report.

use super::{
    identity::Identity,
    sources::{Revisions, label},
};
use crate::{
    fleet::is_paused,
    metadata::{has_finalizer, is_deleting},
    report::{Reporter, Wait, count, listed},
    workloads::secret_name,
};
use jiff::Timestamp;
use kube::ResourceExt;
use slipway_api::{
    v1beta1::{AddonClusterStatus, Cluster, ClusterAddon, ClusterAddonStatus},
    well_known::{condition::READY, finalizer},
};
use slipway_operator::{Key, Next};
use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

/// Sources are polled and not watched, so that the manager needs no right to list Secrets or ConfigMaps.
const POLL_PERIOD: Duration = Duration::from_secs(5);
const APPLIED: &str = AddonClusterStatus::APPLIED;
/// Every cluster's message is in the one object, whose size is limited.
const MAX_MESSAGE_CHARS: usize = 800;

pub(super) struct Observed {
    pub(super) addon: Arc<ClusterAddon>,
    pub(super) candidates: Vec<Candidate>,
    pub(super) revisions: Revisions,
    /// The add-on is going because its CRD is, which says nothing of what the clusters should have.
    pub(super) is_uninstalling: bool,
}

pub(super) struct Candidate {
    pub(super) cluster: Arc<Cluster>,
    pub(super) reach: Reach,
    /// The last delivery that ended, since the manager started.
    pub(super) last: Option<(Order, Outcome)>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Reach {
    Connecting,
    NoSecret,
    Unreachable(String),
    Up,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Goal {
    Apply,
    Remove,
}

/// All that a delivery depends on here. A change to any of it calls for a new one.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Order {
    pub(super) goal: Goal,
    pub(super) generation: Option<i64>,
    pub(super) revisions: Revisions,
}

/// What a delivery found.
#[derive(Clone, Debug, Default)]
pub(super) struct Outcome {
    pub(super) version: Option<String>,
    pub(super) entries: Vec<String>,
    pub(super) obstacle: Option<Wait>,
    pub(super) warnings: BTreeSet<String>,
}

pub(super) struct Plan {
    /// By Cluster name. Any other delivery is to stop.
    pub(super) orders: BTreeMap<String, Order>,
    pub(super) status: ClusterAddonStatus,
    pub(super) needs_finalizer: bool,
    pub(super) new_failures: Vec<Wait>,
    pub(super) next: Next,
}

/// `None` if the add-on has no business with the Cluster. One that is being deleted keeps its add-ons to the end.
pub(crate) fn goal(addon: &ClusterAddon, cluster: &Cluster) -> Option<Goal> {
    if is_deleting(cluster) {
        None
    } else if !is_deleting(addon) && addon.spec.cluster_selector.matches(cluster.labels()) {
        Some(Goal::Apply)
    } else {
        let was_served = reported(addon, cluster).is_some_and(|row| row.inventory.is_some());
        (was_served && addon.spec.deletes_objects()).then_some(Goal::Remove)
    }
}

fn reported<'a>(addon: &'a ClusterAddon, cluster: &Cluster) -> Option<&'a AddonClusterStatus> {
    addon
        .status
        .as_ref()?
        .clusters
        .iter()
        .find(|row| Some(&row.name) == cluster.metadata.name.as_ref())
}

pub(super) fn plan(observed: &Observed, now: Timestamp) -> Plan {
    let addon = &*observed.addon;
    let has_finalizer = has_finalizer(addon, finalizer::ADDON);
    let mut plan = Plan {
        orders: BTreeMap::new(),
        status: addon.status.clone().unwrap_or_default(),
        needs_finalizer: has_finalizer && !observed.is_uninstalling,
        new_failures: Vec::new(),
        next: Next::ON_CHANGE,
    };
    let obstacle = match addon.faults().first() {
        _ if is_paused(addon) => Some(Wait::new("Paused", "")),
        _ if observed.is_uninstalling => Some(Wait::others_finalizers()),
        // A malformed selector matches nothing, which must not pass for a wish to leave every cluster.
        Some(fault) => {
            plan.needs_finalizer &= addon.spec.deletes_objects();
            Some(Wait::new("InvalidSpec", fault.to_string()))
        }
        None => {
            let obstacle = serve_all(&mut plan, observed);
            let is_holding =
                !is_deleting(addon) || (has_finalizer && !plan.status.clusters.is_empty());
            plan.needs_finalizer = addon.spec.deletes_objects() && is_holding;
            missing_source(observed).or(obstacle)
        }
    };
    if !plan.orders.is_empty() || !observed.revisions.is_empty() {
        plan.next = Next::after(POLL_PERIOD);
    }
    let generation = addon.metadata.generation;
    plan.status.observed_generation = generation;
    let mut reporter = Reporter {
        conditions: &mut plan.status.conditions,
        generation,
        now,
    };
    if obstacle.is_none() && plan.status.clusters.is_empty() {
        reporter.set(
            Wait::new("NoClusters", "its clusterSelector matches no Cluster")
                .condition(READY, true),
        );
    } else {
        reporter.ready(obstacle.clone());
    }
    let has_failed =
        |row: &&AddonClusterStatus| AddonClusterStatus::FAILED_STATES.contains(&row.state.as_str());
    let failed = plan
        .status
        .clusters
        .iter()
        .find(has_failed)
        .filter(|_| !is_paused(addon));
    let failed = failed.map(|row| {
        Wait::new(
            "ClusterFailed",
            format!("{} ({}): {}", row.name, row.state, row.message),
        )
    });
    reporter.stalled(obstacle.filter(Wait::is_stalled).or(failed).as_ref());
    reporter.paused(is_paused(addon));
    plan
}

/// It is told even while no cluster needs the source, since a misspelt name should not wait to be found.
fn missing_source(observed: &Observed) -> Option<Wait> {
    let entries = observed.addon.spec.entries.iter().zip(&observed.revisions);
    let missing: Vec<_> = entries
        .filter(|(_, revision)| revision.is_none())
        .map(|(entry, _)| label(entry))
        .collect();
    (!missing.is_empty()).then(|| {
        Wait::new(
            "SourceMissing",
            format!("it cannot find {}", listed(missing)),
        )
    })
}

/// Fills in the orders and each cluster's row. Returns what keeps the add-on from being ready.
fn serve_all(plan: &mut Plan, observed: &Observed) -> Option<Wait> {
    let mut rows = Vec::new();
    let mut selected = 0;
    for candidate in &observed.candidates {
        if let Some(goal) = goal(&observed.addon, &candidate.cluster) {
            selected += i32::from(goal == Goal::Apply);
            rows.extend(serve(plan, observed, candidate, goal));
        }
    }
    let (applied, others): (Vec<_>, Vec<_>) = rows.iter().partition(|row| row.state == APPLIED);
    let waiting = listed(
        others
            .iter()
            .map(|row| format!("{} ({})", row.name, row.state)),
    );
    let obstacle = match (others.is_empty(), is_deleting(&*observed.addon)) {
        (true, false) => None,
        (true, true) => Some(Wait::others_finalizers()),
        (false, false) => Some(Wait::new("WaitingForClusters", waiting)),
        (false, true) => Some(Wait::new(
            "Removing",
            format!("{waiting}; to leave the objects in place, set deletionPolicy: Orphan"),
        )),
    };
    plan.status.selected_clusters = Some(selected);
    plan.status.applied_clusters = Some(count(applied.len()));
    plan.status.clusters = rows;
    obstacle
}

/// `None` once the add-on has left the cluster.
fn serve(
    plan: &mut Plan,
    observed: &Observed,
    candidate: &Candidate,
    goal: Goal,
) -> Option<AddonClusterStatus> {
    let addon = &*observed.addon;
    let cluster = &*candidate.cluster;
    let name = cluster.name_any();
    let generation = addon.metadata.generation;
    let mut row = reported(addon, cluster).cloned().unwrap_or_default();
    row.name.clone_from(&name);
    let revisions = if goal == Goal::Apply {
        observed.revisions.clone()
    } else {
        Vec::new()
    };
    let order = Order {
        goal,
        generation,
        revisions,
    };
    // After a restart, the last report stands until there is a newer one.
    let still_stands = goal == Goal::Apply
        && !row.state.is_empty()
        && plan.status.observed_generation == generation;
    let under_way = Wait::new(
        if goal == Goal::Apply {
            "Applying"
        } else {
            "Removing"
        },
        "",
    );

    let state = match (&candidate.reach, &candidate.last) {
        _ if is_paused(cluster) => Some(Wait::new("Paused", "the Cluster is paused")),
        (Reach::NoSecret, _) => Some(Wait::new(
            "NoKubeconfig",
            format!("there is no Secret {}", secret_name(&Key::of(cluster))),
        )),
        (Reach::Unreachable(reason), _) => Some(Wait::new("Unreachable", reason)),
        (Reach::Up, Some((done, outcome))) if *done == order => {
            row.kubernetes_version = outcome.version.clone();
            row.entries = outcome.entries.clone();
            match &outcome.obstacle {
                None if goal == Goal::Remove => return None,
                None if outcome.warnings.is_empty() => Some(Wait::new(APPLIED, "")),
                None => Some(Wait::new(
                    APPLIED,
                    format!("with warnings: {}", listed(&outcome.warnings)),
                )),
                Some(obstacle) => {
                    if obstacle.reason != row.state && obstacle.reason != under_way.reason {
                        plan.new_failures.push(Wait::new(
                            obstacle.reason,
                            format!("{name}: {}", obstacle.message),
                        ));
                    }
                    let warnings = (!outcome.warnings.is_empty())
                        .then(|| format!("; with warnings: {}", listed(&outcome.warnings)));
                    Some(Wait::new(
                        obstacle.reason,
                        obstacle.message.clone() + &warnings.unwrap_or_default(),
                    ))
                }
            }
        }
        (_, None) if still_stands => None,
        _ => Some(under_way),
    };
    if let Some(state) = state {
        row.state = state.reason.to_owned();
        row.message = state.message.chars().take(MAX_MESSAGE_CHARS).collect();
    }
    if candidate.reach == Reach::Up && !is_paused(cluster) {
        row.inventory = Some(Identity::of(addon).inventory().to_string());
        plan.orders.insert(name, order);
    }
    Some(row)
}
