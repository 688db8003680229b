//! What the mutating webhook fills in.
//!
//! Each kind's function gets the incoming object and, on an update, the stored one. The kinds that
//! the 2018 server had keep that server's default values.

use crate::{
    replacement::RESTART_ANNOTATIONS,
    unset::non_empty,
    v1beta1::{
        Cluster, ClusterAddon, ClusterAddonSpec, ControlPlane, Host, Machine, MachineDeployment,
        MachineHealthCheck, MachineSet, Strategy,
    },
    well_known::{annotation, finalizer},
};
use kube::ResourceExt;
use slipway_core::has_marker;
use std::collections::BTreeMap;

pub(crate) fn cluster(cluster: &mut Cluster, stored: Option<&Cluster>) {
    match stored {
        None => add_finalizer(cluster, finalizer::CLUSTER),
        Some(stored) => {
            keep_deletion_annotations(cluster, stored);
            record_orphaning(cluster, stored);
        }
    }
}

pub(crate) fn machine(machine: &mut Machine, stored: Option<&Machine>) {
    match stored {
        None => add_finalizer(machine, finalizer::MACHINE),
        Some(stored) => keep_deletion_annotations(machine, stored),
    }
}

pub(crate) fn set_records(set: &mut MachineSet, stored: Option<&MachineSet>) {
    add_finalizer_on_pause(set, stored);
    if let Some(stored) = stored {
        record_orphaning(set, stored);
    }
}

pub(crate) fn machine_set(set: &mut MachineSet, stored: Option<&MachineSet>) {
    if set.spec.replicas.is_none() {
        let stored_replicas = stored.and_then(|stored| stored.spec.replicas);
        set.spec.replicas = Some(default_replicas(set.annotations(), stored_replicas));
    }
}

pub(crate) fn deployment_records(
    deployment: &mut MachineDeployment,
    stored: Option<&MachineDeployment>,
) {
    add_finalizer_on_pause(deployment, stored);
    if let Some(stored) = stored {
        record_orphaning(deployment, stored);
        keep_restart_annotations(deployment, stored);
    }
}

pub(crate) fn machine_deployment(
    deployment: &mut MachineDeployment,
    stored: Option<&MachineDeployment>,
) {
    if deployment.spec.replicas.is_none() {
        let stored_replicas = stored.and_then(|stored| stored.spec.replicas);
        let replicas = default_replicas(deployment.annotations(), stored_replicas);
        deployment.spec.replicas = Some(replicas);
    }

    let spec = &mut deployment.spec;
    spec.min_ready_seconds.get_or_insert(0);
    spec.revision_history_limit = Some(spec.revision_history_limit());
    spec.progress_deadline_seconds = Some(spec.progress_deadline_seconds());
    default_strategy(&mut spec.strategy);
}

pub(crate) fn control_plane(control_plane: &mut ControlPlane, stored: Option<&ControlPlane>) {
    match stored {
        None => add_finalizer(control_plane, finalizer::CONTROL_PLANE),
        Some(stored) => record_orphaning(control_plane, stored),
    }

    // A manifest without `replicas` must not shrink a control plane that was scaled.
    let spec = &mut control_plane.spec;
    let stored_replicas = stored.and_then(|stored| stored.spec.replicas);
    spec.replicas = spec.replicas.or(stored_replicas).or(Some(spec.replicas()));
    spec.join_timeout_seconds = Some(spec.join_timeout_seconds());
    spec.repair_after_seconds = Some(spec.repair_after_seconds());
    if let Some(endpoint) = &mut spec.endpoint {
        endpoint.port = Some(endpoint.port());
    }
}

pub(crate) fn machine_health_check(check: &mut MachineHealthCheck, _: Option<&MachineHealthCheck>) {
    let spec = &mut check.spec;
    spec.unhealthy_conditions = Some(spec.unhealthy_conditions());
    spec.node_startup_timeout_seconds = Some(spec.node_startup_timeout_seconds());
    spec.max_unhealthy = Some(spec.max_unhealthy());
    spec.max_in_flight = Some(spec.max_in_flight());
}

pub(crate) fn cluster_addon(addon: &mut ClusterAddon, _: Option<&ClusterAddon>) {
    let spec = &mut addon.spec;
    if spec.deletion_policy.is_none() {
        spec.deletion_policy = Some(ClusterAddonSpec::ORPHAN.to_owned());
    }
    spec.resync_seconds = Some(spec.resync_seconds());
}

pub(crate) fn host(host: &mut Host, stored: Option<&Host>) {
    let spec = &mut host.spec;
    let login = spec.login();
    spec.port = Some(login.port());
    spec.user = Some(login.user().to_owned());
    spec.key_secret.key = Some(spec.key_secret.key().to_owned());

    // The original manifest has no `claimedBy`. Keep the stored value, or `kubectl replace` would
    // free a working server for a second Machine.
    if spec.claimed_by.is_none()
        && let Some(stored) = stored
    {
        spec.claimed_by = stored.spec.claimed_by.clone();
    }
}

fn default_strategy(strategy: &mut Strategy) {
    let type_ = non_empty(&strategy.type_).unwrap_or(Strategy::ROLLING_UPDATE);
    if type_ != Strategy::ROLLING_UPDATE {
        return;
    }

    strategy.type_ = Some(Strategy::ROLLING_UPDATE.to_owned());
    let limits = strategy.rolling_update.get_or_insert_default();
    limits.max_surge.get_or_insert(Strategy::DEFAULT_SURGE);
    limits
        .max_unavailable
        .get_or_insert(Strategy::DEFAULT_UNAVAILABLE);
}

/// The replica count for a pool that does not set one.
///
/// A manifest that leaves the count to the cluster autoscaler must not reset it each time that it
/// is applied. Such a pool keeps its stored count, within the autoscaler's bounds.
fn default_replicas(annotations: &BTreeMap<String, String>, stored: Option<i32>) -> i32 {
    if let Some(min) = parse_bound(annotations, annotation::AUTOSCALER_MIN)
        && let Some(max) = parse_bound(annotations, annotation::AUTOSCALER_MAX)
        && (0..=max).contains(&min)
    {
        stored.unwrap_or(min).clamp(min, max)
    } else {
        1
    }
}

fn parse_bound(annotations: &BTreeMap<String, String>, key: &str) -> Option<i32> {
    annotations.get(key)?.parse().ok()
}

fn has_finalizer(object: &impl ResourceExt, finalizer: &str) -> bool {
    object.finalizers().iter().any(|name| name == finalizer)
}

fn add_finalizer(object: &mut impl ResourceExt, finalizer: &str) {
    if !has_finalizer(object, finalizer) {
        object.finalizers_mut().push(finalizer.to_owned());
    }
}

/// Adds the pool finalizer in the write that pauses a pool.
///
/// The pool's controller adds it too, but may be down or behind. Without the finalizer, a paused
/// pool that is deleted would go at once, without waiting to be resumed.
fn add_finalizer_on_pause<K: ResourceExt>(pool: &mut K, stored: Option<&K>) {
    let was_paused = stored.is_some_and(|stored| has_marker(stored, annotation::PAUSED));
    // The API server refuses a new finalizer on an object that is being deleted.
    let is_deleting = stored.is_some_and(|stored| stored.meta().deletion_timestamp.is_some());
    if has_marker(pool, annotation::PAUSED) && !was_paused && !is_deleting {
        add_finalizer(pool, finalizer::POOL);
    }
}

/// Keeps the annotations that tell a deletion which provider and which cluster to clean up.
/// `kubectl replace` would drop them.
fn keep_deletion_annotations<K: ResourceExt>(object: &mut K, stored: &K) {
    for key in [annotation::CLAIM, annotation::PLACEMENT] {
        if let Some(value) = stored.annotations().get(key) {
            let annotations = object.annotations_mut();
            annotations
                .entry(key.to_owned())
                .or_insert_with(|| value.clone());
        }
    }
}

/// Records a deletion with `--cascade=orphan` in the `abandon` annotation.
///
/// The only other trace of that flag is the `orphan` finalizer, and the garbage collector may
/// remove it before the controllers have seen it.
fn record_orphaning<K: ResourceExt>(object: &mut K, stored: &K) {
    let is_orphaning =
        stored.meta().deletion_timestamp.is_some() && has_finalizer(stored, finalizer::ORPHAN);
    if is_orphaning && !has_marker(object, annotation::ABANDON) {
        object
            .annotations_mut()
            .insert(annotation::ABANDON.to_owned(), String::new());
    }
}

/// Keeps the template annotation that a restart added, unless the update is a rollback.
///
/// The original manifest lacks it, so `kubectl replace` would drop it and thereby replace every
/// Machine again.
fn keep_restart_annotations(deployment: &mut MachineDeployment, stored: &MachineDeployment) {
    let rolled_back_to = deployment.annotations().get(annotation::ROLLED_BACK_TO);
    let stored_rolled_back_to = stored.annotations().get(annotation::ROLLED_BACK_TO);
    let is_rollback = rolled_back_to.is_some() && rolled_back_to != stored_rolled_back_to;
    if is_rollback {
        return;
    }

    let annotations = &mut deployment.spec.template.metadata.annotations;
    for key in RESTART_ANNOTATIONS {
        if let Some(value) = stored.spec.template.metadata.annotations.get(key) {
            annotations
                .entry(key.to_owned())
                .or_insert_with(|| value.clone());
        }
    }
}
