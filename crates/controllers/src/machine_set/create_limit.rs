//! How many Machines a set may create.
//!
//! A Machine keeps its server while it is being deleted, after it was released, and when its set is
//! gone. A set that replaced all of those without limit could build servers for ever.

use super::{
    observe::{Observed, Owner},
    release::{Release, how_released},
};
use crate::{
    delete_priority::ActiveMachines,
    machine_deployment::revisions::current_set,
    metadata::uid_of,
    ownership::controller_key,
    report::{Wait, count, listed},
};
use kube::ResourceExt;
use slipway_api::{
    v1beta1::{MachineDeployment, MachineSet},
    well_known::annotation::RELEASED_BY,
};
use slipway_operator::Next;
use std::time::Duration;

/// No watch queues a set for a Machine that it neither owns nor selects, so the set polls.
const LEFT_BEHIND_RETRY: Duration = Duration::from_secs(5);

pub(super) struct CreateLimit {
    /// How many Machines the set may create now. It is negative if it is over the limit.
    pub(super) room: i32,
    /// What to report if that is fewer than the set lacks.
    pub(super) reason: LimitReason,
}

pub(super) enum LimitReason {
    /// The limit is expected to lift.
    Delay(Wait),
    /// The limit stays until someone acts.
    Failure(Wait),
}

impl CreateLimit {
    fn delay(room: i32, wait: Wait) -> Self {
        let reason = LimitReason::Delay(wait);
        Self { room, reason }
    }

    fn failure(room: i32, wait: Wait) -> Self {
        let reason = LimitReason::Failure(wait);
        Self { room, reason }
    }
}

pub(super) fn create_limit(observed: &Observed, active: &ActiveMachines) -> CreateLimit {
    let set = &*observed.set;
    let mut released = Vec::new();
    let mut are_labels_rewritten = false;
    for orphan in &observed.orphans {
        if let Some(release) = how_released(orphan, set) {
            released.push(orphan.name_any());
            are_labels_rewritten |= release == Release::OnCreate;
        }
    }
    if are_labels_rewritten {
        return CreateLimit::failure(0, labels_rewritten(&released));
    }

    // The set's Machines and those that it has released may be at most twice its replicas.
    let overall_room =
        set.spec.replicas().saturating_mul(2) - active.total() - count(released.len());
    let limit = match &observed.owner {
        Some(owner) => limit_by_deployment(set, owner),
        None if controller_key::<MachineDeployment>(set).is_some() => {
            CreateLimit::delay(0, Wait::new("OwnerGone", "its deployment is gone"))
        }
        None => {
            let message = format!("{} Machines are still being deleted", active.deleting);
            let wait = Wait::new("WaitingForRoom", message);
            CreateLimit::delay(overall_room - active.deleting, wait)
        }
    };

    if !observed.left_behind.is_empty() && limit.room > 0 {
        // Machines that were left behind count towards the deployment's limit or, where there is no
        // deployment, towards the set's replicas.
        let mut room = limit.room;
        if observed.owner.is_none() {
            room = room.min(set.spec.replicas() - active.total());
        }
        room -= count(observed.left_behind.len());
        return CreateLimit::delay(room.min(overall_room), left_behind(&observed.left_behind));
    }
    if !released.is_empty() && overall_room <= limit.room {
        return CreateLimit::failure(overall_room, too_many_released(&released));
    }
    limit
}

/// All of a deployment's sets together stay within its replicas plus `maxSurge`.
fn limit_by_deployment(set: &MachineSet, owner: &Owner) -> CreateLimit {
    if is_replaced_on_delete(set, owner) {
        let message = "the deployment's current set replaces deleted Machines";
        return CreateLimit::delay(0, Wait::new("ReplacedOnDelete", message));
    }

    let spec = &owner.deployment.spec;
    let max_total = match spec.strategy.limits(spec.replicas()) {
        Some(limits) => limits.max_total,
        None => spec.replicas(),
    };
    let message =
        format!("the deployment may have {max_total} Machines, counting those being deleted");
    CreateLimit::delay(
        max_total - owner.machines,
        Wait::new("WaitingForRoom", message),
    )
}

/// Under the OnDelete strategy, an old set must not replace its Machines. The current set does.
fn is_replaced_on_delete(set: &MachineSet, owner: &Owner) -> bool {
    let spec = &owner.deployment.spec;
    if !spec.strategy.is_on_delete() || spec.is_paused() {
        return false;
    }
    let current = current_set(&owner.deployment, &owner.sets);
    current.is_none_or(|current| uid_of(&**current) != uid_of(set))
}

fn labels_rewritten(names: &[String]) -> Wait {
    let message = format!(
        "something changes the selected labels of new Machines: {}; fix that, then delete them, \
         or remove their annotation {RELEASED_BY}",
        listed(names)
    );
    Wait::new("LabelsRewritten", message)
}

fn too_many_released(names: &[String]) -> Wait {
    let message = format!(
        "too many of its Machines have stopped matching the selector: {}; delete them, or remove \
         their annotation {RELEASED_BY}",
        listed(names)
    );
    Wait::new("TooManyReleased", message)
}

fn left_behind(names: &[String]) -> Wait {
    let message = format!(
        "Machines that have lost their set still count: {}; restore that set, see their deletion \
         through, or relabel them",
        listed(names)
    );
    Wait::new("MachinesLeftBehind", message).until(Next::after(LEFT_BEHIND_RETRY))
}
