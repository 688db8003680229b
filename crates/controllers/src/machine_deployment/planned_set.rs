//! What each of a deployment's sets should look like: its template, its revision and its size.

use super::{
    observe::{Observed, ObservedSet},
    pinning,
    revisions::{age_order, make_newest, revision},
    sizing::{Mode, SetSize, Sizing},
    template,
};
use crate::{delete_priority::ActiveMachines, metadata::is_deleting, protection::is_protected};
use kube::ResourceExt;
use slipway_api::{
    v1beta1::{MachineDeployment, MachineSet, RolloutLimits},
    well_known::annotation,
};
use std::sync::Arc;

/// One set while its deployment plans for it.
pub(super) struct PlannedSet<'a> {
    /// `None` for a set that does not exist yet.
    pub(super) observed: Option<Arc<MachineSet>>,
    pub(super) desired: MachineSet,
    /// In the order of the observed set's delete policy, by which it may be deleting already.
    machines: &'a ActiveMachines,
}

impl<'a> PlannedSet<'a> {
    fn existing(owned: &'a ObservedSet) -> Self {
        let mut desired = MachineSet::clone(&owned.set);
        // This undoes it if somebody has scaled the set down by hand.
        assign_replicas(&mut desired, owned.active.kept_replicas(&owned.set));
        Self {
            observed: Some(owned.set.clone()),
            desired,
            machines: &owned.active,
        }
    }

    fn size(&self) -> SetSize<'a> {
        let record = self.desired.annotations().get(annotation::DESIRED_REPLICAS);
        let sized_for = record.and_then(|replicas| replicas.parse().ok());
        SetSize {
            replicas: self.desired.spec.replicas(),
            machines: self.machines,
            sized_for: sized_for.filter(|replicas| *replicas >= 0),
        }
    }

    /// Whether the set has no Machines, wants none, and cannot be about to create any.
    fn is_empty(&self) -> bool {
        let Some(set) = &self.observed else {
            return false;
        };
        let is_reconciled = set
            .status
            .as_ref()
            .is_some_and(|status| status.observed_generation == set.metadata.generation);
        let wants_none = set.spec.replicas() == 0 && self.desired.spec.replicas() == 0;
        let has_none = self.machines.total() == 0 && self.machines.deleting == 0;
        is_reconciled && wants_none && has_none
    }
}

/// The sets, oldest first, with everything but their sizes up to date.
///
/// The last is the current set, which is added if it is missing. While the rollout is paused, none
/// is added and none is changed.
pub(super) fn plan_sets(observed: &Observed, is_rollout_paused: bool) -> Vec<PlannedSet<'_>> {
    let current = observed.current_set().map(|current| &current.set);

    let mut existing: Vec<&ObservedSet> = observed.sets.iter().collect();
    existing.retain(|owned| !is_deleting(&*owned.set));
    existing.sort_by_key(|owned| {
        let is_current = current.is_some_and(|current| Arc::ptr_eq(current, &owned.set));
        (is_current, age_order(&owned.set))
    });
    let mut sets: Vec<PlannedSet<'_>> = existing.into_iter().map(PlannedSet::existing).collect();
    if is_rollout_paused {
        return sets;
    }

    if current.is_none() {
        sets.push(PlannedSet {
            observed: None,
            desired: template::new_set(&observed.deployment, &observed.all_sets),
            machines: ActiveMachines::NONE,
        });
    }
    update_templates(&mut sets, observed);
    for set in &mut sets {
        template::sync_shared_settings(&mut set.desired, &observed.deployment);
    }
    sets
}

/// Brings the current set's template and revision up to date, and passes in-place edits on to the
/// old sets.
fn update_templates(sets: &mut [PlannedSet<'_>], observed: &Observed) {
    let deployment = &*observed.deployment;
    let Some((current, old_sets)) = sets.split_last_mut() else {
        return;
    };
    let old_revisions = old_sets.iter().map(|old| revision(&old.desired));
    let newest_old_revision = old_revisions.max().unwrap_or(0);

    // Where the current set's template differs from the deployment's, that is an in-place edit. It
    // is not one on a rollback, when a set with an older revision becomes the current one.
    let before_edit = current
        .observed
        .as_ref()
        .filter(|set| revision(set) > newest_old_revision)
        .map(|set| &set.spec.template);
    for old in old_sets {
        if let Some(before) = before_edit
            && old.machines.total() > 0
        {
            template::apply_in_place_edit(&mut old.desired, before, &deployment.spec.template);
        }
        pinning::pin_to_machines(&mut old.desired, old.machines);
    }

    let pinned = pinning::config_to_keep(&current.desired, deployment, observed.class.as_ref());
    template::sync_current_set(&mut current.desired, deployment);
    pinning::set_pinned_config(&mut current.desired, pinned);
    make_newest(&mut current.desired, newest_old_revision);
}

/// Gives each set its size. Returns whether the deployment has been scaled down since they last got
/// one.
pub(super) fn resize(
    sets: &mut [PlannedSet<'_>],
    deployment: &MachineDeployment,
    limits: RolloutLimits,
    is_rollout_paused: bool,
) -> bool {
    let mode = if is_rollout_paused {
        Mode::Paused
    } else if deployment.spec.strategy.is_on_delete() {
        Mode::OnDelete
    } else {
        Mode::RollingUpdate
    };
    let replicas = deployment.spec.replicas();
    let sizing = Sizing::new(
        sets.iter().map(PlannedSet::size).collect(),
        replicas,
        limits,
    );
    let is_scaled_down = sizing.scaled_from().is_some_and(|before| before > replicas);

    for (set, size) in sets.iter_mut().zip(sizing.resize(mode)) {
        // An existing set that stays at zero is not written to just for the annotations.
        if size == 0 && set.desired.spec.replicas() == 0 && set.observed.is_some() {
            continue;
        }
        assign_replicas(&mut set.desired, size);
        let annotations = set.desired.annotations_mut();
        annotations.insert(
            annotation::DESIRED_REPLICAS.to_owned(),
            replicas.to_string(),
        );
        annotations.insert(
            annotation::MAX_REPLICAS.to_owned(),
            limits.max_total.to_string(),
        );
    }
    is_scaled_down
}

/// Gives a set its size, and a record by which it can tell that size from one that somebody else
/// writes.
pub(super) fn assign_replicas(set: &mut MachineSet, replicas: i32) {
    set.spec.replicas = Some(replicas);
    let key = annotation::ASSIGNED_REPLICAS.to_owned();
    set.annotations_mut().insert(key, replicas.to_string());
}

/// The old sets beyond `revisionHistoryLimit`. There are none during a rollout, which may yet have
/// to be undone.
pub(super) fn expired_sets(
    sets: &[PlannedSet<'_>],
    deployment: &MachineDeployment,
) -> Vec<Arc<MachineSet>> {
    let Ok(limit) = usize::try_from(deployment.spec.revision_history_limit()) else {
        return Vec::new();
    };
    let Some((current, old_sets)) = sets.split_last() else {
        return Vec::new();
    };
    if current.observed.is_none() || !old_sets.iter().all(PlannedSet::is_empty) {
        return Vec::new();
    }

    let beyond_limit = &old_sets[..old_sets.len().saturating_sub(limit)];
    beyond_limit
        .iter()
        .filter_map(|old| old.observed.clone())
        .filter(|set| !is_protected(&**set))
        .collect()
}
