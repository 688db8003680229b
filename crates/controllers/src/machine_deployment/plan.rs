//! Which sets a deployment should adopt, create, update and delete.

use super::{
    observe::Observed,
    planned_set::{PlannedSet, assign_replicas, expired_sets, plan_sets, resize},
    revisions::{matches_template, revision},
};
use crate::{
    deadline::wake_at,
    metadata::{is_deleting, is_orphaning, uid_of},
    origin::created,
    ownership::{adopt, controller_of},
    pool::restore,
    report::Wait,
    skew::CONNECTING,
};
use jiff::Timestamp;
use kube::ResourceExt;
use slipway_api::{
    v1beta1::{MachineDeployment, MachineSet, RolloutLimits},
    well_known::{annotation, label},
};
use slipway_core::has_marker;
use slipway_operator::Next;
use std::sync::Arc;

#[derive(Debug, Default)]
pub(crate) struct Plan {
    /// As observed and as desired, in the order to write them.
    pub(crate) updates: Vec<(Arc<MachineSet>, MachineSet)>,
    pub(crate) create: Option<MachineSet>,
    pub(crate) deletes: Vec<Arc<MachineSet>>,
    /// The current revision, to record on the deployment.
    pub(super) revision: Option<u64>,
    /// Whether the updates are adoptions. Then the plan has no other writes.
    pub(super) adopts: bool,
    /// Whether the deployment has fewer replicas than when its sets were last sized.
    pub(super) is_scaled_down: bool,
    /// Why the deployment cannot do its job.
    pub(super) failure: Option<Wait>,
    /// What it waits for while it is being restored or deleted.
    pub(super) wait: Option<Wait>,
    /// Whether the current set is another than the one that `rollout undo` went back to.
    pub(super) ends_rollback: bool,
    pub(super) next: Next,
}

pub(crate) fn plan(observed: &Observed, now: Timestamp) -> Plan {
    let deployment = &*observed.deployment;
    let mut plan = Plan {
        wait: restore_wait(observed, now),
        ..Plan::default()
    };
    let limits = match validate(deployment) {
        Ok(limits) => limits,
        Err(failure) => {
            plan.failure = Some(failure);
            return plan;
        }
    };
    if observed.is_paused || is_deleting(deployment) || is_old_set_orphaning(observed) {
        return plan;
    }

    // The sets are sized only once it is settled which of them are the deployment's.
    plan.add_adoptions(observed, now);
    if plan.adopts {
        return plan;
    }
    if let Some(wait) = &plan.wait {
        plan.next = plan.next.or(wait.next);
        return plan;
    }

    let mut is_rollout_paused = deployment.spec.is_paused();
    if let Some(skew) = &observed.skew
        && is_rollout_due(observed)
    {
        plan.next = plan.next.or(skew.next);
        if skew.reason == CONNECTING {
            return plan;
        }
        // The rollout stops as it does under `spec.paused`: the existing sets are still scaled.
        plan.failure = Some(skew.clone());
        is_rollout_paused = true;
    }
    plan.add_set_changes(observed, limits, is_rollout_paused);
    plan
}

impl Plan {
    /// Sets are adopted but never released. Releasing one would build all its servers again.
    fn add_adoptions(&mut self, observed: &Observed, now: Timestamp) {
        let deployment = &*observed.deployment;
        for set in &observed.all_sets {
            let is_orphan = controller_of(&**set).is_none() && !is_deleting(&**set);
            if !is_orphan || !deployment.spec.selector.matches(set.labels()) {
                continue;
            }
            let is_made_by_another = set
                .labels()
                .get(label::DEPLOYMENT_NAME)
                .is_some_and(|name| *name != deployment.name_any());
            let reserved = restore::reserved_until(&**set, deployment, is_made_by_another, now);
            if let Some(time) = reserved {
                self.next = self.next.or(wake_at(time, now));
                continue;
            }

            let mut desired = MachineSet::clone(set);
            adopt(&mut desired, deployment);
            assign_replicas(&mut desired, set.spec.replicas());
            self.updates.push((set.clone(), desired));
            self.adopts = true;
        }
    }

    fn add_set_changes(
        &mut self,
        observed: &Observed,
        limits: RolloutLimits,
        is_rollout_paused: bool,
    ) {
        let deployment = &*observed.deployment;
        let mut sets = plan_sets(observed, is_rollout_paused);
        self.is_scaled_down = resize(&mut sets, deployment, limits, is_rollout_paused);
        self.deletes = expired_sets(&sets, deployment);

        if !is_rollout_paused && let Some(current) = sets.last() {
            let rolled_back_to = deployment.annotations().get(annotation::ROLLED_BACK_TO);
            self.revision = Some(revision(&current.desired));
            self.ends_rollback = rolled_back_to != Some(&current.desired.name_any());
        }

        for PlannedSet {
            observed, desired, ..
        } in sets
        {
            match observed {
                None => self.create = Some(desired),
                Some(set) if *set == desired || self.deletes.contains(&set) => {}
                Some(set) => self.updates.push((set, desired)),
            }
        }
        // Shrink before growing, so that the sizes never add up to more than `maxSurge` allows,
        // even if a write fails.
        self.updates
            .sort_by_key(|(observed, desired)| desired.spec.replicas() > observed.spec.replicas());
    }
}

/// Checks what admission checks too, since a stored object may never have been through it.
fn validate(deployment: &MachineDeployment) -> Result<RolloutLimits, Wait> {
    let spec = &deployment.spec;
    if let Some(fault) = spec.template.check_selector(&spec.selector).first() {
        return Err(Wait::new("InvalidSelector", fault.to_string()));
    }
    spec.strategy.limits(spec.replicas()).ok_or_else(|| {
        let message = "spec.strategy has an unknown type or a malformed limit";
        Wait::new("InvalidStrategy", message)
    })
}

/// Whether it has yet to create a set for its template, or to take Machines out of the others.
fn is_rollout_due(observed: &Observed) -> bool {
    let mut has_current_set = false;
    for owned in &observed.sets {
        if matches_template(&owned.set, &observed.deployment) {
            has_current_set = true;
        } else if owned.set.spec.replicas() > 0 {
            return true;
        }
    }
    !has_current_set
}

/// Whether a deleted set that may leave its Machines running still takes up its name.
///
/// Once it is gone, its successor gets the same name and hash, and adopts those Machines. A
/// successor that was created earlier would need another hash, and would build them all again.
fn is_old_set_orphaning(observed: &Observed) -> bool {
    let is_own_set_orphaning = observed.sets.iter().any(|owned| {
        let set = &*owned.set;
        is_orphaning(set) || (is_deleting(set) && has_marker(set, annotation::ABANDON))
    });
    let is_predecessors_set_deleted = observed
        .all_sets
        .iter()
        .any(|set| is_deleting(&**set) && is_of_predecessor(set, &observed.deployment));
    is_own_set_orphaning || is_predecessors_set_deleted
}

/// Whether the set belongs to an earlier deployment of the same name.
fn is_of_predecessor(set: &MachineSet, deployment: &MachineDeployment) -> bool {
    controller_of(set)
        .is_some_and(|owner| owner.name == deployment.name_any() && owner.uid != uid_of(deployment))
}

/// What a restored deployment waits for: its current set, enough others to make up its replicas,
/// and their Machines.
fn restore_wait(observed: &Observed, now: Timestamp) -> Option<Wait> {
    for owned in &observed.sets {
        if !is_deleting(&*owned.set)
            && let Some(mut wait) = restore::wait_for_machines(&owned.set, &owned.machines, now)
        {
            wait.message = format!("the MachineSet {}: {}", owned.set.name_any(), wait.message);
            return Some(wait);
        }
    }

    let deployment = &*observed.deployment;
    let sets = observed.set_objects();
    let recorded_revision: Option<u64> = deployment
        .annotations()
        .get(annotation::REVISION)
        .and_then(|number| number.parse().ok());
    let has_current_set =
        recorded_revision.is_none_or(|recorded| sets.iter().any(|set| revision(set) >= recorded));
    let replicas: i64 = sets.iter().map(|set| i64::from(set.spec.replicas())).sum();
    if has_current_set && replicas >= i64::from(deployment.spec.replicas()) {
        return None;
    }

    let progress = format!("{} of its sets are back", sets.len());
    let arrivals = sets.iter().map(|set| created(&**set));
    restore::wait(deployment, arrivals, &progress, now)
}
