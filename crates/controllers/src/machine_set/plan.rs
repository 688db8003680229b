//! What a set should adopt, release, update, create and delete.

use super::template;
use crate::{
    deadline::wake_at,
    machine_deployment::revisions::current_set,
    metadata::{is_deleting, uid_of},
    origin::created,
    ownership::{adopt, controller_key, release},
    pool::restore,
    protection::PROTECTED,
    report::{Wait, count, listed},
    standing::Roster,
};
use jiff::Timestamp;
use kube::ResourceExt;
use slipway_api::{
    v1beta1::{Machine, MachineDeployment, MachineSet},
    well_known::annotation,
};
use slipway_operator::Next;
use std::{sync::Arc, time::Duration};

/// How many Machines one reconcile may create, update or delete, so that a plan never gets far behind the spec.
const BURST: i32 = 200;
/// No watch tells a set of a Machine that it does not own or select.
const LEFT_BEHIND_RETRY: Duration = Duration::from_secs(5);
/// Ends the value of [`annotation::RELEASED_BY`] on a Machine that came back from its creation with other labels.
pub(super) const ON_CREATE: &str = ":on-create";
pub(super) const INVALID_SELECTOR: &str = "InvalidSelector";

pub(crate) struct Observed {
    pub(crate) set: Arc<MachineSet>,
    pub(crate) machines: Vec<Arc<Machine>>,
    /// The Machines with no controller that it selects, or has released.
    pub(crate) orphans: Vec<Arc<Machine>>,
    /// The names of Machines that have lost their set and still have their servers. Building more would double those.
    pub(crate) left_behind: Vec<String>,
    /// Why its cluster would not take a new Machine.
    pub(crate) skew: Option<Wait>,
    pub(crate) owner: Option<Owner>,
    pub(crate) is_paused: bool,
}

pub(crate) struct Owner {
    pub(crate) deployment: Arc<MachineDeployment>,
    pub(crate) sets: Vec<Arc<MachineSet>>,
    /// All the deployment's Machines, those being deleted included.
    pub(crate) machines: i32,
}

#[derive(Debug, Default)]
pub(crate) struct Plan {
    pub(crate) roster: Roster,
    /// Adoptions and releases, as observed and as desired. A plan that has any has no other writes.
    pub(crate) transfers: Vec<(Arc<Machine>, Machine)>,
    pub(crate) updates: Vec<(Arc<Machine>, Machine)>,
    pub(crate) creates: i32,
    pub(crate) deletes: Vec<Arc<Machine>>,
    /// Why the set cannot do its job.
    pub(crate) failure: Option<Wait>,
    /// Why it has fewer or more Machines than it wants, for now.
    pub(crate) delay: Option<Wait>,
    /// Whether it waits for its Machines to come back from a backup.
    pub(crate) is_restoring: bool,
}

pub(crate) fn plan(observed: &Observed, now: Timestamp) -> Plan {
    let set = &*observed.set;
    let mut plan = Plan {
        roster: Roster::new(set, &observed.machines, now),
        ..Plan::default()
    };
    if let Some(fault) = set.spec.template.check_selector(&set.spec.selector).first() {
        plan.failure = Some(Wait::new(INVALID_SELECTOR, fault.to_string()));
    }
    plan.delay = restore_wait(set, &observed.machines, now);
    plan.is_restoring = plan.delay.is_some();
    if plan.failure.is_some() || observed.is_paused || is_deleting(set) {
        return plan;
    }
    plan.transfers = transfers(observed, now);
    for deadline in observed
        .orphans
        .iter()
        .filter_map(|orphan| reserved_until(orphan, set, now))
    {
        plan.roster.next = plan.roster.next.or(wake_at(deadline, now));
    }
    if !plan.transfers.is_empty() || plan.is_restoring {
        return plan;
    }

    // Each reconcile looks at every Machine, so a large set must do more in one.
    let burst = BURST.max(plan.roster.total() / 4);
    let surplus = plan.roster.split(plan.roster.kept_replicas(set)).0;
    let deletable = surplus.iter().filter(|member| !member.is_protected);
    plan.deletes = deletable
        .take(burst as usize)
        .map(|member| member.machine.clone())
        .collect();
    if surplus.iter().any(|member| member.is_protected) {
        plan.delay = passed_over(&plan.roster).map(|message| Wait::new(PROTECTED, message));
    }
    // Machines being deleted follow the template too: a new timeout is how a stuck drain is ended.
    let staying = observed
        .machines
        .iter()
        .filter(|machine| !plan.deletes.iter().any(|it| Arc::ptr_eq(it, machine)));
    plan.updates = staying
        .filter_map(|machine| Some((machine.clone(), template::updated(machine, set)?)))
        .take(burst as usize)
        .collect();

    let missing = set.spec.replicas() - plan.roster.total();
    if let Some(skew) = observed.skew.clone().filter(|_| missing > 0) {
        if skew.is_stalled() {
            plan.failure = Some(skew)
        } else {
            plan.delay = Some(skew)
        }
    } else if missing > 0 {
        let (room, limit) = room(observed, &plan.roster);
        plan.creates = missing.min(room).clamp(0, burst);
        match limit {
            Limit::Delay(wait) if room < missing => plan.delay = Some(wait),
            Limit::Failure(wait) if room < missing => plan.failure = Some(wait),
            _ => {}
        }
    }
    plan
}

/// What a restored set waits for, until as many Machines are back as it wants.
pub(crate) fn restore_wait(
    set: &MachineSet,
    machines: &[Arc<Machine>],
    now: Timestamp,
) -> Option<Wait> {
    let wanted = set.spec.replicas();
    if count(machines.len()) >= wanted {
        return None;
    }
    let progress = format!("{} of its {wanted} Machines are back", machines.len());
    restore::wait(
        set,
        machines.iter().map(|machine| created(&**machine)),
        &progress,
        now,
    )
}

/// Names the Machines that the set would not delete, if it has any.
pub(super) fn passed_over(roster: &Roster) -> Option<String> {
    let names: Vec<String> = roster
        .protected()
        .map(|member| member.machine.name_any())
        .collect();
    (!names.is_empty()).then(|| {
        format!(
            "it passes over {}, for the annotation {}",
            listed(names),
            annotation::PROTECT
        )
    })
}

fn reserved_until(orphan: &Machine, set: &MachineSet, now: Timestamp) -> Option<Timestamp> {
    restore::reserved_until(orphan, set, template::is_named_by_another(orphan, set), now)
}

fn transfers(
    Observed {
        set,
        machines,
        orphans,
        ..
    }: &Observed,
    now: Timestamp,
) -> Vec<(Arc<Machine>, Machine)> {
    let is_selected = |machine: &Machine| set.spec.selector.matches(machine.labels());
    let is_free =
        |orphan: &Machine| !is_deleting(orphan) && reserved_until(orphan, set, now).is_none();
    let adopted = orphans
        .iter()
        .filter(|orphan| is_selected(orphan) && is_free(orphan))
        .map(|orphan| {
            let mut desired = Machine::clone(orphan);
            adopt(&mut desired, &**set);
            desired
                .metadata
                .annotations
                .as_mut()
                .map(|annotations| annotations.remove(annotation::RELEASED_BY));
            (orphan.clone(), desired)
        });
    let strayed = machines
        .iter()
        .filter(|machine| !is_selected(machine) && !is_deleting(&***machine));
    adopted
        .chain(strayed.map(|machine| (machine.clone(), released(machine, set, ""))))
        .collect()
}

/// The Machine without its set. It keeps a note of that set, which is what bounds the set's strays.
pub(super) fn released(machine: &Machine, set: &MachineSet, suffix: &str) -> Machine {
    let mut desired = machine.clone();
    release(&mut desired, set);
    desired.annotations_mut().insert(
        annotation::RELEASED_BY.to_owned(),
        format!("{}{suffix}", uid_of(set)),
    );
    desired
}

enum Limit {
    Delay(Wait),
    Failure(Wait),
}

/// How many Machines the set may create now, and what sets that limit. Every way to lose a Machine is bounded here.
fn room(observed: &Observed, roster: &Roster) -> (i32, Limit) {
    let set = &*observed.set;
    let note = |orphan: &Machine| {
        orphan
            .annotations()
            .get(annotation::RELEASED_BY)?
            .strip_prefix(uid_of(set))
            .map(|rest| rest == ON_CREATE)
    };
    let strays: Vec<_> = observed
        .orphans
        .iter()
        .filter_map(|orphan| Some((orphan.name_any(), note(orphan)?)))
        .collect();
    let way_out = format!(
        "delete them, or remove their annotation {}",
        annotation::RELEASED_BY
    );
    let names = || listed(strays.iter().map(|(name, _)| name));
    if strays.iter().any(|(_, is_on_create)| *is_on_create) {
        let message = format!(
            "something changes the selected labels of new Machines: {}; mend that, then {way_out}",
            names()
        );
        return (0, Limit::Failure(Wait::new("LabelsRewritten", message)));
    }

    let delay = |reason, message: String| Limit::Delay(Wait::new(reason, message));
    let room_for_strays =
        set.spec.replicas().saturating_mul(2) - roster.total() - count(strays.len());
    let (room, limit) = match &observed.owner {
        Some(Owner {
            deployment, sets, ..
        }) if is_retired(set, deployment, sets) => (
            0,
            delay(
                "ReplacedOnDelete",
                "the deployment's current set replaces deleted Machines".to_owned(),
            ),
        ),
        Some(Owner {
            deployment,
            machines,
            ..
        }) => {
            let replicas = deployment.spec.replicas();
            let max_total = deployment
                .spec
                .strategy
                .limits(replicas)
                .map_or(replicas, |limits| limits.max_total);
            let message = format!(
                "the deployment may have {max_total} Machines, counting those being deleted"
            );
            (max_total - machines, delay("WaitingForRoom", message))
        }
        None if controller_key::<MachineDeployment>(set).is_some() => {
            (0, delay("OwnerGone", "its deployment is gone".to_owned()))
        }
        None => {
            let message = format!("{} Machines are still being deleted", roster.deleting);
            (
                room_for_strays - roster.deleting,
                delay("WaitingForRoom", message),
            )
        }
    };
    if !observed.left_behind.is_empty() && room > 0 {
        let vacant = if observed.owner.is_some() {
            room
        } else {
            room.min(set.spec.replicas() - roster.total())
        };
        let message = format!(
            "Machines that have lost their set still count: {}; restore that set, see their deletion through, or \
             relabel them",
            listed(&observed.left_behind)
        );
        let wait = Wait::new("MachinesLeftBehind", message).until(Next::after(LEFT_BEHIND_RETRY));
        return (
            (vacant - count(observed.left_behind.len())).min(room_for_strays),
            Limit::Delay(wait),
        );
    }
    if !strays.is_empty() && room_for_strays <= room {
        let message = format!(
            "too many of its Machines have stopped matching the selector: {}; {way_out}",
            names()
        );
        return (
            room_for_strays,
            Limit::Failure(Wait::new("TooManyReleased", message)),
        );
    }
    (room, limit)
}

/// Under OnDelete, an old set must let its Machines go for good.
fn is_retired(set: &MachineSet, deployment: &MachineDeployment, sets: &[Arc<MachineSet>]) -> bool {
    let is_current =
        current_set(deployment, sets).is_some_and(|current| uid_of(&**current) == uid_of(set));
    deployment.spec.strategy.is_on_delete() && !deployment.spec.is_paused() && !is_current
}
