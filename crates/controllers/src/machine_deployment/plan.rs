//! Which sets a deployment should adopt, create, update and delete.

use super::{
    pinning,
    revisions::{age_order, current_set, is_of_template, make_newest, revision},
    sizing::{Mode, Pool, Sizing},
    template,
};
use crate::{
    deadline::wake_at,
    machine_set,
    metadata::{is_deleting, is_orphaning, uid_of},
    origin::created,
    ownership::{adopt, controller_of},
    pool::restore,
    protection::is_protected,
    report::Wait,
    skew::CONNECTING,
    standing::Roster,
};
use jiff::Timestamp;
use kube::ResourceExt;
use slipway_api::{
    v1beta1::{Machine, MachineDeployment, MachineSet, RolloutLimits},
    well_known::{annotation, label},
};
use slipway_core::{Opaque, has_marker};
use slipway_operator::Next;
use std::sync::Arc;

pub(crate) struct Observed {
    pub(crate) deployment: Arc<MachineDeployment>,
    /// The sets that it controls, with their Machines.
    pub(crate) sets: Vec<(Arc<MachineSet>, Vec<Arc<Machine>>)>,
    /// Every set of the namespace.
    pub(crate) neighbours: Vec<Arc<MachineSet>>,
    /// What the MachineClass of its template says now.
    pub(crate) class: Option<Opaque>,
    /// Why its cluster would not take a Machine of its template.
    pub(crate) skew: Option<Wait>,
    /// By annotation, which stops everything. `spec.paused` stops only the rollout.
    pub(crate) is_paused: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Plan {
    /// As observed and as desired, in the order to write them.
    pub(crate) updates: Vec<(Arc<MachineSet>, MachineSet)>,
    pub(crate) create: Option<MachineSet>,
    pub(crate) deletes: Vec<Arc<MachineSet>>,
    /// The current revision.
    pub(crate) revision: Option<u64>,
    /// Whether the updates are adoptions. Then the plan has no other writes.
    pub(super) adopts: bool,
    pub(super) is_scaled_down: bool,
    pub(super) failure: Option<Wait>,
    /// What it waits for while it is being restored or deleted.
    pub(super) wait: Option<Wait>,
    /// Whether it is no longer at the set that `rollout undo` went back to.
    pub(super) has_left_rollback: bool,
    pub(super) next: Next,
}

/// One set while it is planned for. A set that does not exist yet has no `observed`.
struct Draft {
    observed: Option<Arc<MachineSet>>,
    desired: MachineSet,
    roster: Roster,
}

pub(crate) fn plan(observed: &Observed, now: Timestamp) -> Plan {
    let deployment = &*observed.deployment;
    let idle = Plan {
        wait: restore_wait(observed, now),
        ..Plan::default()
    };
    let limits = match check(deployment) {
        Ok(_) if observed.is_paused || is_deleting(deployment) => return idle,
        Ok(limits) => limits,
        Err(failure) => {
            return Plan {
                failure: Some(failure),
                ..idle
            };
        }
    };
    if is_predecessor_leaving(observed) {
        return idle;
    }
    let (adoptions, next) = adoptions(observed, now);
    if !adoptions.is_empty() {
        return Plan {
            updates: adoptions,
            adopts: true,
            ..idle
        };
    }
    if let Some(wait) = &idle.wait {
        return Plan {
            next: next.or(wait.next),
            ..idle
        };
    }

    match observed.skew.clone().filter(|_| is_rollout_due(observed)) {
        None => Plan {
            next,
            ..size_sets(observed, deployment, limits, now)
        },
        Some(skew) if skew.reason == CONNECTING => Plan {
            next: next.or(skew.next),
            ..idle
        },
        Some(skew) => {
            // As under `spec.paused`, the sets that it has still follow its replicas.
            let mut held = deployment.clone();
            held.spec.paused = Some(true);
            Plan {
                next: next.or(skew.next),
                failure: Some(skew),
                ..size_sets(observed, &held, limits, now)
            }
        }
    }
}

/// Whether it has yet to make a set for its template, or to take Machines out of the others.
fn is_rollout_due(
    Observed {
        deployment, sets, ..
    }: &Observed,
) -> bool {
    let is_current =
        |set: &MachineSet| !is_deleting(set) && is_of_template(set, &deployment.spec.template);
    !sets.iter().any(|(set, _)| is_current(set))
        || sets
            .iter()
            .any(|(set, _)| !is_current(set) && set.spec.replicas() > 0)
}

fn size_sets(
    observed: &Observed,
    deployment: &MachineDeployment,
    limits: RolloutLimits,
    now: Timestamp,
) -> Plan {
    let mut drafts = draft(observed, deployment, now);
    let is_scaled_down = resize(&mut drafts, deployment, limits);
    let revision = drafts
        .last()
        .filter(|_| !deployment.spec.is_paused())
        .map(|current| revision(&current.desired));
    let current = drafts
        .last()
        .filter(|_| revision.is_some())
        .map(|current| current.desired.name_any());
    let has_left_rollback = current.is_some()
        && current.as_ref() != deployment.annotations().get(annotation::ROLLED_BACK_TO);
    let deletes = expired(&drafts, deployment);
    let mut plan = Plan {
        deletes,
        revision,
        is_scaled_down,
        has_left_rollback,
        ..Plan::default()
    };
    for Draft {
        observed, desired, ..
    } in drafts
    {
        match observed {
            None => plan.create = Some(desired),
            Some(set) if *set != desired && !plan.deletes.contains(&set) => {
                plan.updates.push((set, desired))
            }
            Some(_) => {}
        }
    }
    // Shrink before growing, so that the sizes never add up to more than the surge allows, even if a write fails.
    plan.updates
        .sort_by_key(|(observed, desired)| desired.spec.replicas() > observed.spec.replicas());
    plan
}

/// Stored objects may never have been through admission.
fn check(deployment: &MachineDeployment) -> Result<RolloutLimits, Wait> {
    let spec = &deployment.spec;
    if let Some(fault) = spec.template.check_selector(&spec.selector).first() {
        return Err(Wait::new("InvalidSelector", fault.to_string()));
    }
    let invalid = || {
        Wait::new(
            "InvalidStrategy",
            "spec.strategy has an unknown type or a malformed limit",
        )
    };
    spec.strategy.limits(spec.replicas()).ok_or_else(invalid)
}

/// Whether a set that is leaving its Machines behind still holds its name.
///
/// Once it is gone, its successor gets the same hash and adopts those Machines. Any other hash would build them again.
fn is_predecessor_leaving(
    Observed {
        deployment,
        sets,
        neighbours,
        ..
    }: &Observed,
) -> bool {
    let had_a_namesake = |set: &MachineSet| {
        controller_of(set).is_some_and(|owner| {
            owner.name == deployment.name_any() && owner.uid != uid_of(&**deployment)
        })
    };
    let is_abandoning =
        |set: &MachineSet| is_orphaning(set) || has_marker(set, annotation::ABANDON);
    sets.iter()
        .any(|(set, _)| is_deleting(&**set) && is_abandoning(set))
        || neighbours
            .iter()
            .any(|set| is_deleting(&**set) && had_a_namesake(set))
}

/// What a restored deployment waits for: its current set, enough others to make up its replicas, and their Machines.
fn restore_wait(
    Observed {
        deployment, sets, ..
    }: &Observed,
    now: Timestamp,
) -> Option<Wait> {
    for (set, machines) in sets.iter().filter(|(set, _)| !is_deleting(&**set)) {
        if let Some(wait) = machine_set::plan::restore_wait(set, machines, now) {
            return Some(Wait {
                message: format!("the MachineSet {}: {}", set.name_any(), wait.message),
                ..wait
            });
        }
    }
    let recorded = deployment
        .annotations()
        .get(annotation::REVISION)
        .and_then(|number| number.parse().ok());
    let has_current =
        recorded.is_none_or(|recorded: u64| sets.iter().any(|(set, _)| revision(set) >= recorded));
    let replicas: i64 = sets
        .iter()
        .map(|(set, _)| i64::from(set.spec.replicas()))
        .sum();
    if has_current && replicas >= deployment.spec.replicas().into() {
        return None;
    }
    let progress = format!("{} of its sets are back", sets.len());
    restore::wait(
        &**deployment,
        sets.iter().map(|(set, _)| created(&**set)),
        &progress,
        now,
    )
}

/// The sets to adopt now, and when one that is kept for another deployment may be adopted.
///
/// Sets are adopted but never released. Letting one go would build all its servers a second time.
fn adoptions(observed: &Observed, now: Timestamp) -> (Vec<(Arc<MachineSet>, MachineSet)>, Next) {
    let deployment = &*observed.deployment;
    let mut adoptions = Vec::new();
    let mut next = Next::ON_CHANGE;
    for set in &observed.neighbours {
        if controller_of(&**set).is_some()
            || is_deleting(&**set)
            || !deployment.spec.selector.matches(set.labels())
        {
            continue;
        }
        let is_made_by_another = set
            .labels()
            .get(label::DEPLOYMENT_NAME)
            .is_some_and(|name| *name != deployment.name_any());
        if let Some(deadline) = restore::reserved_until(&**set, deployment, is_made_by_another, now)
        {
            next = next.or(wake_at(deadline, now));
            continue;
        }
        let mut desired = MachineSet::clone(set);
        adopt(&mut desired, deployment);
        assign(&mut desired, set.spec.replicas());
        adoptions.push((set.clone(), desired));
    }
    (adoptions, next)
}

/// Gives a set its size, and a record by which it can tell that size from one that somebody else writes.
fn assign(set: &mut MachineSet, replicas: i32) {
    set.spec.replicas = Some(replicas);
    set.annotations_mut().insert(
        annotation::ASSIGNED_REPLICAS.to_owned(),
        replicas.to_string(),
    );
}

/// The sets with all but their sizes up to date, oldest first. The last is the current one, unless paused.
fn draft(observed: &Observed, deployment: &MachineDeployment, now: Timestamp) -> Vec<Draft> {
    let mut live: Vec<_> = observed
        .sets
        .iter()
        .filter(|(set, _)| !is_deleting(&**set))
        .collect();
    let sets: Vec<Arc<MachineSet>> = live.iter().map(|(set, _)| set.clone()).collect();
    let current = current_set(deployment, &sets);
    live.sort_by_key(|(set, _)| {
        (
            current.is_some_and(|current| uid_of(&**current) == uid_of(&**set)),
            age_order(set),
        )
    });

    let mut drafts = Vec::new();
    for (set, machines) in live {
        // The set deletes in the order that it has on record, which is what sizing must foresee.
        let roster = Roster::new(set, machines, now);
        let mut desired = MachineSet::clone(set);
        // This puts back a set that was scaled down by hand.
        assign(&mut desired, roster.kept_replicas(set));
        drafts.push(Draft {
            observed: Some(set.clone()),
            desired,
            roster,
        });
    }
    if deployment.spec.is_paused() {
        return drafts;
    }
    if current.is_none() {
        let desired = template::new_set(deployment, &observed.neighbours);
        drafts.push(Draft {
            observed: None,
            desired,
            roster: Roster::default(),
        });
    }
    if let Some((newest, older)) = drafts.split_last_mut() {
        let newest_other = older
            .iter()
            .map(|old| revision(&old.desired))
            .max()
            .unwrap_or(0);
        // On a rollback, the difference to the set's old template is not an edit to pass on.
        let edited = current
            .filter(|current| revision(current) > newest_other)
            .map(|current| &current.spec.template);
        for (old, from) in older
            .iter_mut()
            .filter(|old| old.roster.total() > 0)
            .filter_map(|old| Some((old, edited?)))
        {
            template::pass_on(&mut old.desired, from, &deployment.spec.template);
        }
        for old in older.iter_mut() {
            pinning::pin_to_machines(&mut old.desired, &old.roster);
        }
        let pin = pinning::kept_pin(&newest.desired, deployment, observed.class.as_ref());
        template::follow(&mut newest.desired, deployment);
        pinning::pin(&mut newest.desired, pin);
        make_newest(&mut newest.desired, newest_other);
    }
    drafts
        .iter_mut()
        .for_each(|draft| template::share_settings(&mut draft.desired, deployment));
    drafts
}

/// Returns whether the deployment has been scaled down.
fn resize(drafts: &mut [Draft], deployment: &MachineDeployment, limits: RolloutLimits) -> bool {
    let spec = &deployment.spec;
    let replicas = deployment.spec.replicas();
    let pools = drafts.iter().map(
        |Draft {
             desired, roster, ..
         }| {
            let sized_for = desired
                .annotations()
                .get(annotation::DESIRED_REPLICAS)
                .and_then(|count| count.parse().ok());
            Pool {
                replicas: desired.spec.replicas(),
                roster,
                sized_for: sized_for.filter(|count| *count >= 0),
            }
        },
    );
    let sizing = Sizing::new(pools.collect(), replicas, limits);
    let is_scaled_down = sizing.scaled_from().is_some_and(|before| before > replicas);
    let sizes = sizing.resize(match spec {
        spec if spec.is_paused() => Mode::Paused,
        spec if spec.strategy.is_on_delete() => Mode::OnDelete,
        _ => Mode::RollingUpdate,
    });
    for (
        Draft {
            desired, observed, ..
        },
        size,
    ) in drafts.iter_mut().zip(sizes)
    {
        if size > 0 || desired.spec.replicas() > 0 || observed.is_none() {
            assign(desired, size);
            desired.annotations_mut().insert(
                annotation::DESIRED_REPLICAS.to_owned(),
                replicas.to_string(),
            );
            desired.annotations_mut().insert(
                annotation::MAX_REPLICAS.to_owned(),
                limits.max_total.to_string(),
            );
        }
    }
    is_scaled_down
}

/// The empty old sets beyond the history limit. None goes in mid-rollout, when the way back may be needed.
fn expired(drafts: &[Draft], deployment: &MachineDeployment) -> Vec<Arc<MachineSet>> {
    let is_empty = |Draft {
                        observed,
                        desired,
                        roster,
                    }: &Draft| {
        let has_acted = |set: &MachineSet| {
            set.status
                .as_ref()
                .is_some_and(|it| it.observed_generation == set.metadata.generation)
        };
        let is_at_rest = observed
            .as_deref()
            .is_some_and(|set| set.spec.replicas() == 0 && has_acted(set));
        is_at_rest && desired.spec.replicas() == 0 && roster.total() + roster.deleting == 0
    };
    match (
        drafts.split_last(),
        usize::try_from(deployment.spec.revision_history_limit()),
    ) {
        (Some((current, old)), Ok(limit))
            if current.observed.is_some() && old.iter().all(is_empty) =>
        {
            let expired = old[..old.len().saturating_sub(limit)]
                .iter()
                .filter_map(|draft| draft.observed.clone());
            expired.filter(|set| !is_protected(&**set)).collect()
        }
        _ => Vec::new(),
    }
}
