//! Decides which clusters an add-on is synced to, and derives its status. These are pure functions.

use super::{
    goal::{Goal, goal, status_row},
    identity::Identity,
    observe::{Observed, Reachability, Target},
    sources::display_name,
    sync::{SyncInput, SyncResult},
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
    v1beta1::{AddonClusterStatus, ClusterAddon, ClusterAddonStatus},
    well_known::{condition::READY, finalizer},
};
use slipway_core::Condition;
use slipway_operator::{Key, Next};
use std::{collections::BTreeMap, time::Duration};

/// Sources are polled and not watched, so that the manager needs no right to list Secrets or
/// ConfigMaps.
const POLL_PERIOD: Duration = Duration::from_secs(5);
/// The add-on's status has a message for every cluster, and an object's size is limited.
const MAX_MESSAGE_CHARS: usize = 800;

pub(super) struct Plan {
    /// The syncs that should run, by the name of their Cluster. Any other is to be stopped.
    pub(super) syncs: BTreeMap<String, SyncInput>,
    pub(super) status: ClusterAddonStatus,
    pub(super) needs_finalizer: bool,
    /// The failures that the status did not show yet. Each gets an event.
    pub(super) new_failures: Vec<Wait>,
    pub(super) next: Next,
}

pub(super) fn plan(observed: &Observed, now: Timestamp) -> Plan {
    let addon = &*observed.addon;
    let has_finalizer = has_finalizer(addon, finalizer::ADDON);
    let mut plan = Plan {
        syncs: BTreeMap::new(),
        status: addon.status.clone().unwrap_or_default(),
        needs_finalizer: has_finalizer && !observed.is_uninstalling,
        new_failures: Vec::new(),
        next: Next::ON_CHANGE,
    };

    let obstacle = if is_paused(addon) {
        Some(Wait::new("Paused", ""))
    } else if observed.is_uninstalling {
        Some(Wait::for_other_finalizers())
    } else if let Some(fault) = addon.faults().first() {
        // A malformed selector matches nothing. That must not be taken for a wish to leave every
        // cluster, so no cluster is synced.
        plan.needs_finalizer &= addon.spec.deletes_objects();
        Some(Wait::new("InvalidSpec", fault.to_string()))
    } else {
        plan_clusters(&mut plan, observed);
        let is_cleaning_up = has_finalizer && !plan.status.clusters.is_empty();
        plan.needs_finalizer =
            addon.spec.deletes_objects() && (!is_deleting(addon) || is_cleaning_up);
        missing_source(observed).or_else(|| await_clusters(addon, &plan.status.clusters))
    };

    if !plan.syncs.is_empty() || !observed.revisions.is_empty() {
        plan.next = Next::after(POLL_PERIOD);
    }
    set_conditions(&mut plan.status, addon, obstacle, now);
    plan
}

/// Fills in the syncs, and each cluster's row of the status.
fn plan_clusters(plan: &mut Plan, observed: &Observed) {
    let mut rows = Vec::new();
    let mut selected = 0;
    for target in &observed.targets {
        let Some(goal) = goal(&observed.addon, &target.cluster) else {
            continue;
        };
        if goal == Goal::Apply {
            selected += 1;
        }
        if let Some(row) = plan_cluster(plan, observed, target, goal) {
            rows.push(row);
        }
    }

    let applied = rows.iter().filter(|row| is_applied(row)).count();
    plan.status.selected_clusters = Some(selected);
    plan.status.applied_clusters = Some(count(applied));
    plan.status.clusters = rows;
}

/// Plans the sync of one cluster. Returns its row, or `None` once the add-on has left the cluster.
fn plan_cluster(
    plan: &mut Plan,
    observed: &Observed,
    target: &Target,
    goal: Goal,
) -> Option<AddonClusterStatus> {
    let addon = &*observed.addon;
    let cluster = &*target.cluster;
    let mut row = status_row(addon, cluster).cloned().unwrap_or_default();
    row.name = cluster.name_any();

    if is_paused(cluster) {
        set_state(&mut row, "Paused", "the Cluster is paused");
        return Some(row);
    }

    let input = SyncInput {
        goal,
        generation: addon.metadata.generation,
        revisions: match goal {
            Goal::Apply => observed.revisions.clone(),
            Goal::Remove => Vec::new(),
        },
    };
    let is_row_current =
        !row.state.is_empty() && plan.status.observed_generation == input.generation;

    match (&target.reachability, &target.last_sync) {
        (Reachability::NoSecret, _) => {
            let message = format!("there is no Secret {}", secret_name(&Key::of(cluster)));
            set_state(&mut row, "NoKubeconfig", &message);
        }
        (Reachability::Unreachable(reason), _) => set_state(&mut row, "Unreachable", reason),
        (Reachability::Up, Some((last_input, result))) if *last_input == input => {
            if goal == Goal::Remove && result.failure.is_none() {
                return None;
            }
            if let Some(failure) = &result.failure
                && failure.reason != row.state
                && failure.reason != in_progress_state(goal)
            {
                let message = format!("{}: {}", row.name, failure.message);
                plan.new_failures.push(Wait::new(failure.reason, message));
            }
            copy_result(&mut row, result);
        }
        // After a restart, the row keeps what the last manager found until a new sync has ended.
        (_, None) if goal == Goal::Apply && is_row_current => {}
        _ => set_state(&mut row, in_progress_state(goal), ""),
    }

    if target.reachability == Reachability::Up {
        row.inventory = Some(Identity::of(addon).inventory().to_string());
        plan.syncs.insert(row.name.clone(), input);
    }
    Some(row)
}

fn in_progress_state(goal: Goal) -> &'static str {
    match goal {
        Goal::Apply => "Applying",
        Goal::Remove => "Removing",
    }
}

fn copy_result(row: &mut AddonClusterStatus, result: &SyncResult) {
    row.kubernetes_version = result.version.clone();
    row.entries = result.entries.clone();

    let mut state = AddonClusterStatus::APPLIED;
    let mut parts = Vec::new();
    if let Some(failure) = &result.failure {
        state = failure.reason;
        parts.push(failure.message.clone());
    }
    if !result.warnings.is_empty() {
        parts.push(format!("with warnings: {}", listed(&result.warnings)));
    }
    set_state(row, state, &parts.join("; "));
}

fn set_state(row: &mut AddonClusterStatus, state: &str, message: &str) {
    row.state = state.to_owned();
    row.message = message.chars().take(MAX_MESSAGE_CHARS).collect();
}

fn is_applied(row: &AddonClusterStatus) -> bool {
    row.state == AddonClusterStatus::APPLIED
}

/// Names the sources that do not exist. They are reported even while no cluster needs them, so that
/// a misspelt name is found at once.
fn missing_source(observed: &Observed) -> Option<Wait> {
    let mut missing = Vec::new();
    for (entry, revision) in observed.addon.spec.entries.iter().zip(&observed.revisions) {
        if revision.is_none() {
            missing.push(display_name(entry));
        }
    }
    if missing.is_empty() {
        return None;
    }
    let message = format!("it cannot find {}", listed(missing));
    Some(Wait::new("SourceMissing", message))
}

/// Names the clusters that keep the add-on from being ready, or from going.
fn await_clusters(addon: &ClusterAddon, rows: &[AddonClusterStatus]) -> Option<Wait> {
    let pending: Vec<_> = rows
        .iter()
        .filter(|row| !is_applied(row))
        .map(|row| format!("{} ({})", row.name, row.state))
        .collect();
    if pending.is_empty() {
        return is_deleting(addon).then(Wait::for_other_finalizers);
    }

    let pending = listed(pending);
    if is_deleting(addon) {
        let message =
            format!("{pending}; to leave the objects in place, set deletionPolicy: Orphan");
        return Some(Wait::new("Removing", message));
    }
    Some(Wait::new("WaitingForClusters", pending))
}

fn set_conditions(
    status: &mut ClusterAddonStatus,
    addon: &ClusterAddon,
    obstacle: Option<Wait>,
    now: Timestamp,
) {
    status.observed_generation = addon.metadata.generation;
    let mut reporter = Reporter {
        conditions: &mut status.conditions,
        generation: addon.metadata.generation,
        now,
    };

    if obstacle.is_none() && status.clusters.is_empty() {
        let message = "its clusterSelector matches no Cluster";
        reporter.set(Condition::new(READY, true, "NoClusters", message));
    } else {
        reporter.ready(obstacle.clone());
    }

    let mut stall = obstacle.filter(Wait::is_stalled);
    if stall.is_none() && !is_paused(addon) {
        stall = failed_cluster(&status.clusters);
    }
    reporter.stalled(stall.as_ref());
    reporter.paused(is_paused(addon));
}

fn failed_cluster(rows: &[AddonClusterStatus]) -> Option<Wait> {
    let row = rows
        .iter()
        .find(|row| AddonClusterStatus::FAILED_STATES.contains(&row.state.as_str()))?;
    let message = format!("{} ({}): {}", row.name, row.state, row.message);
    Some(Wait::new("ClusterFailed", message))
}
