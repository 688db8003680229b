//! What admission fills in. For the kinds that the 2018 server had, the values are its own.

use crate::{
    non_empty,
    replacement::RESTART_ANNOTATIONS,
    v1beta1::{
        Cluster, ClusterAddon, ClusterAddonSpec, Host, Machine, MachineDeployment,
        MachineHealthCheck, MachineSet, Strategy,
    },
    well_known::{annotation, finalizer},
};
use kube::{ResourceExt, core::ObjectMeta};
use slipway_core::has_marker;

pub(crate) fn cluster(cluster: &mut Cluster, stored: Option<&Cluster>) {
    guard_infrastructure(cluster, stored, finalizer::CLUSTER);
    record_orphaning(cluster, stored);
}

pub(crate) fn machine(machine: &mut Machine, stored: Option<&Machine>) {
    guard_infrastructure(machine, stored, finalizer::MACHINE);
}

pub(crate) fn machine_set(set: &mut MachineSet, stored: Option<&MachineSet>) {
    hold_paused_pool(set, stored);
    record_orphaning(set, stored);
    set.spec
        .replicas
        .get_or_insert_with(|| replicas(&set.metadata, stored.and_then(|old| old.spec.replicas)));
}

pub(crate) fn machine_deployment(
    deployment: &mut MachineDeployment,
    stored: Option<&MachineDeployment>,
) {
    hold_paused_pool(deployment, stored);
    record_orphaning(deployment, stored);
    if let Some(stored) = stored {
        keep_restart(deployment, stored);
    }
    let spec = &mut deployment.spec;
    spec.replicas.get_or_insert_with(|| {
        replicas(
            &deployment.metadata,
            stored.and_then(|old| old.spec.replicas),
        )
    });
    spec.min_ready_seconds.get_or_insert(0);
    spec.revision_history_limit = Some(spec.revision_history_limit());
    spec.progress_deadline_seconds = Some(spec.progress_deadline_seconds());
    if non_empty(&spec.strategy.type_).is_none_or(|type_| type_ == Strategy::ROLLING_UPDATE) {
        spec.strategy.type_ = Some(Strategy::ROLLING_UPDATE.to_owned());
        let pace = spec.strategy.rolling_update.get_or_insert_default();
        pace.max_surge.get_or_insert(Strategy::DEFAULT_SURGE);
        pace.max_unavailable
            .get_or_insert(Strategy::DEFAULT_UNAVAILABLE);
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
    spec.deletion_policy
        .get_or_insert_with(|| ClusterAddonSpec::ORPHAN.to_owned());
    spec.resync_seconds = Some(spec.resync_seconds());
}

pub(crate) fn host(Host { spec, .. }: &mut Host, stored: Option<&Host>) {
    let login = spec.login();
    spec.port = Some(login.port());
    spec.user = Some(login.user().to_owned());
    spec.key_secret.key = Some(spec.key_secret.key().to_owned());
    // `kubectl replace` of the original manifest must not hand a working server to a second Machine.
    spec.claimed_by = spec
        .claimed_by
        .take()
        .or_else(|| stored?.spec.claimed_by.clone());
}

/// Adds the finalizer on create. On update, keeps the records that deletion needs, which `kubectl replace` would drop.
fn guard_infrastructure<K: ResourceExt>(object: &mut K, stored: Option<&K>, finalizer: &str) {
    match stored {
        None if object
            .finalizers()
            .iter()
            .any(|present| present == finalizer) => {}
        None => object.finalizers_mut().push(finalizer.to_owned()),
        Some(stored) => {
            let records = [annotation::CLAIM, annotation::PLACEMENT]
                .map(|key| stored.annotations().get_key_value(key));
            for (key, record) in records.into_iter().flatten() {
                object
                    .annotations_mut()
                    .entry(key.clone())
                    .or_insert_with(|| record.clone());
            }
        }
    }
}

/// The garbage collector soon removes the only sign of `--cascade=orphan`, perhaps before the controllers have seen it.
fn record_orphaning<K: ResourceExt>(object: &mut K, stored: Option<&K>) {
    let is_orphaning = |stored: &K| {
        stored.meta().deletion_timestamp.is_some()
            && stored
                .finalizers()
                .iter()
                .any(|name| name == finalizer::ORPHAN)
    };
    if stored.is_some_and(is_orphaning) && !has_marker(object, annotation::ABANDON) {
        object
            .annotations_mut()
            .insert(annotation::ABANDON.to_owned(), String::new());
    }
}

/// A pool's controller adds its finalizer, but may be down or behind. Without it, a paused pool could vanish unresumed.
fn hold_paused_pool<K: ResourceExt>(pool: &mut K, stored: Option<&K>) {
    let is_paused = |pool: &K| has_marker(pool, annotation::PAUSED);
    // The API server takes no new finalizer on an object that is being deleted.
    let may_add = stored
        .is_none_or(|stored| !is_paused(stored) && stored.meta().deletion_timestamp.is_none());
    if is_paused(pool) && may_add && !pool.finalizers().iter().any(|name| name == finalizer::POOL) {
        pool.finalizers_mut().push(finalizer::POOL.to_owned());
    }
}

/// A manifest lacks the stamp of a restart, so `kubectl replace` would drop it and replace every Machine again.
fn keep_restart(deployment: &mut MachineDeployment, stored: &MachineDeployment) {
    let rollback = deployment.annotations().get(annotation::ROLLED_BACK_TO);
    let is_rollback =
        rollback.is_some() && rollback != stored.annotations().get(annotation::ROLLED_BACK_TO);
    let stamps =
        RESTART_ANNOTATIONS.map(|key| stored.spec.template.metadata.annotations.get_key_value(key));
    for (key, stamp) in stamps.into_iter().flatten().filter(|_| !is_rollback) {
        deployment
            .spec
            .template
            .metadata
            .annotations
            .entry(key.clone())
            .or_insert_with(|| stamp.clone());
    }
}

/// A manifest that leaves the count to the autoscaler must not reset it.
fn replicas(metadata: &ObjectMeta, stored: Option<i32>) -> i32 {
    let bound = |key: &str| metadata.annotations.as_ref()?.get(key)?.parse::<i32>().ok();
    match (
        bound(annotation::AUTOSCALER_MIN),
        bound(annotation::AUTOSCALER_MAX),
    ) {
        (Some(min), Some(max)) if (0..=max).contains(&min) => stored.unwrap_or(min).clamp(min, max),
        _ => 1,
    }
}
