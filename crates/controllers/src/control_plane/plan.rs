//! Picks the next step for a control plane. These are pure functions.
//!
//! Each step is decided on what etcd has just reported, and is one write. So a manager that starts
//! after any of them goes on from the membership that it finds. The order is: members that leave,
//! repairs, adoptions, the change in place that is under way, renewals, the join that is under way,
//! the size, and last the rollout.

use super::{
    join_plan,
    quorum::{addition_risk, first_problem, removal_risk},
    record::Stage,
    state::{Drift, Lifecycle, Member, MemberMachine, State},
    step::Step,
};
use crate::{deadline::plus_seconds, protection::PROTECTED, report::listed};
use jiff::Timestamp;
use std::cmp::Reverse;

pub(super) const NO_QUORUM: &str = "NoQuorum";
pub(super) const UNHEALTHY: &str = "MemberUnhealthy";

pub(super) fn plan(state: &State, now: Timestamp) -> Step {
    if state.record.stage != Stage::Running {
        return join_plan::first_member(state, now);
    }
    if let Err(why) = &state.members {
        // A single member is down during its own change, which only its server can report on.
        if state.record.in_place.is_some() && state.staying().len() == 1 {
            return Step::ChangeInPlace { may_start: true };
        }
        return Step::wait(NO_QUORUM, format!("nothing is changed while {why}"));
    }

    let mut leaving = state.machines.iter().filter(|machine| machine.is_leaving());
    leaving
        .find_map(|machine| leave(state, machine, now))
        .or_else(|| repair(state, now))
        .or_else(|| adopt(state))
        .or_else(|| change_in_place(state, now))
        .or_else(|| renew(state))
        .or_else(|| join_plan::later_member(state, is_member_wanted(state, now), now))
        .or_else(|| grow(state, now))
        .or_else(|| await_steady_state(state))
        .or_else(|| shrink(state))
        .or_else(|| roll_out(state, now))
        .unwrap_or(match state.is_settled {
            true => Step::NothingToDo,
            false => Step::UpdateAddons,
        })
}

/// The next step for a deleted Machine, if it can take one now.
fn leave(state: &State, machine: &MemberMachine, now: Timestamp) -> Option<Step> {
    let member = state.member_of(machine);
    if state.record.is_joining(&machine.name) {
        // If kubeadm promoted it after we had looked, a voter would be destroyed with the server.
        let is_promoted = member.is_some_and(|member| !member.is_learner);
        return match member {
            _ if is_promoted => Some(Step::EndJoin),
            _ if state.may_be_joining(now) => None,
            Some(learner) => Some(Step::RemoveMember(learner.id)),
            None => Some(Step::EndJoin),
        };
    }
    let Some(member) = member else {
        return (!machine.is_released()).then(|| Step::Release(machine.name.clone()));
    };
    if !may_remove(state, member) {
        return None;
    }
    match machine.lifecycle {
        // A member that works is drained first, since its kubelet needs its API server.
        Lifecycle::AwaitsDrain if member.is_voting() => {
            let is_other_draining = state.machines.iter().any(|other| {
                matches!(
                    other.lifecycle,
                    Lifecycle::Draining | Lifecycle::AwaitsRemoval
                ) && state
                    .member_of(other)
                    .is_some_and(|member| may_remove(state, member))
            });
            (!is_other_draining).then(|| Step::AllowDrain(machine.name.clone()))
        }
        Lifecycle::Draining if member.is_voting() => None,
        _ => Some(Step::RemoveMember(member.id)),
    }
}

fn may_remove(state: &State, member: &Member) -> bool {
    let is_busy = state.record.has_handed_over() || state.record.in_place.is_some();
    removal_risk(state.members(), member).is_none() && !(member.is_voting() && is_busy)
}

/// Gives up a member that has been unhealthy for too long, or a Machine that has lost its member.
fn repair(state: &State, now: Timestamp) -> Option<Step> {
    // During an adoption, a member that we cannot reach may only lie behind a firewall.
    state.record.settled.as_ref()?;
    let is_repairing = state.machines.iter().any(|machine| {
        let member = state.member_of(machine);
        machine.is_leaving() && member.is_some_and(|member| !member.is_healthy())
    });
    let is_full = state.members().len() >= state.replicas;

    for member in state.members() {
        if !is_repair_due(state, member, now) || !may_remove(state, member) {
            continue;
        }
        let Some(machine) = state.machine_of(member) else {
            if member.is_voting() {
                continue;
            }
            return Some(Step::RemoveMember(member.id));
        };
        // A member that still votes is worth keeping until the last repair is over.
        let is_dispensable = !member.is_voting() || (is_full && !is_repairing);
        if is_dispensable && machine.is_deletable() && !state.record.is_joining(&machine.name) {
            let problem = member.problem().unwrap_or_default();
            return Some(delete(machine, format!("it is unhealthy: {problem}")));
        }
    }

    // A member without a Machine might be this Machine's, under another name.
    if state.repair_after_seconds == 0 || strays(state).next().is_some() {
        return None;
    }
    let lost = state
        .staying()
        .into_iter()
        .find(|machine| machine.is_deletable() && state.member_of(machine).is_none())?;
    Some(delete(lost, "it is no member of etcd"))
}

fn is_repair_due(state: &State, member: &Member, now: Timestamp) -> bool {
    // A learner that nobody owns blocks every later join, so it goes even if repairs are off.
    let seconds = match state.repair_after_seconds {
        _ if member.is_learner => state.join_timeout_seconds,
        0 => return false,
        seconds => seconds,
    };
    // `kubeadm upgrade` restarts a member's Pods one by one, over minutes.
    let change = state.record.in_place.as_ref();
    let changing = change.and_then(|change| state.machine(&change.machine));
    let grace = match changing {
        Some(machine) if machine.node == member.name => state.join_timeout_seconds,
        _ => 0,
    };
    let since = member.unhealthy_since;
    since.is_some_and(|since| plus_seconds(since, seconds.saturating_add(grace)) <= now)
}

fn strays(state: &State) -> impl Iterator<Item = &Member> {
    let members = state.members().iter();
    members.filter(|member| state.machine_of(member).is_none())
}

/// Every member must have a Machine before anything is built or rolled out.
fn adopt(state: &State) -> Option<Step> {
    let is_adoptable = |member: &&Member| member.is_voting() && member.adoption_problem.is_none();
    if let Some(member) = strays(state).find(is_adoptable) {
        return Some(Step::Adopt(member.id));
    }
    if let Some(stray) = strays(state).next() {
        let why = stray.problem().or(stray.adoption_problem.as_deref());
        let message = format!(
            "the member {} has no Machine: {}",
            stray.title(),
            why.unwrap_or_default()
        );
        return Some(Step::wait("MemberWithoutMachine", message));
    }
    state.record.settled.is_none().then(|| end_adoption(state))
}

/// A spec that was meant to describe the cluster must not shrink or upgrade it by mistake.
fn end_adoption(state: &State) -> Step {
    let members = state.members().len();
    let mut staying = state.staying().into_iter();
    let difference = if members > state.replicas {
        format!("the cluster has {members} members")
    } else if let Some(machine) = staying.find(|machine| machine.drift != Drift::None) {
        format!("{} has another version or other settings", machine.node)
    } else {
        return Step::EndAdoption;
    };
    let message =
        format!("{difference}; make the spec match first, and change it once it is ready");
    Step::wait("AdoptionMismatch", message)
}

fn change_in_place(state: &State, now: Timestamp) -> Option<Step> {
    let change = state.record.in_place.as_ref()?;
    let Some(machine) = state.machine(&change.machine) else {
        return Some(Step::EndInPlace);
    };
    let mut others = state.members().to_vec();
    others.retain(|member| member.name != machine.node);
    let is_as_asked = state.staying().len() == state.replicas && state.obstacle.is_none();
    let may_start = can_restart_one(state, &others) && (change.is_renewal() || is_as_asked);

    // A server that does not answer must not hold up other work for ever.
    let is_overdue = plus_seconds(change.since, state.join_timeout_seconds) <= now;
    if state.member_of(machine).is_none() || (is_overdue && !may_start) {
        return Some(Step::EndInPlace);
    }
    Some(Step::ChangeInPlace { may_start })
}

/// Whether one member may be down for a moment, while `others` stay up. Of two, neither may.
fn can_restart_one(state: &State, others: &[Member]) -> bool {
    let mut machines = state.machines.iter();
    let is_any_deleted =
        machines.any(|machine| machine.lifecycle != Lifecycle::Active && !machine.is_released());
    first_problem(others).is_none()
        && state.members().len() != 2
        && !state.record.has_handed_over()
        && !is_any_deleted
}

/// New certificates need no new server, so they wait for no rollout and no spare.
fn renew(state: &State) -> Option<Step> {
    let machine = state.staying().into_iter().find(|machine| {
        let member = state.member_of(machine);
        let is_ours = machine.can_change_in_place && machine.provisioned.is_some();
        is_ours && member.is_some_and(|member| member.is_renewal_due)
    })?;
    can_restart_one(state, state.members()).then(|| Step::BeginInPlace {
        machine: machine.name.clone(),
        is_renewal: true,
    })
}

/// Whether another member is needed, to reach the size or to take over from an old one.
fn is_member_wanted(state: &State, now: Timestamp) -> bool {
    let staying = state.staying();
    let needs_successor = staying
        .iter()
        .any(|machine| machine.is_deletable() && state.is_outdated(machine));
    is_short(state, now) || (staying.len() == state.replicas && needs_successor)
}

/// An only member can be repaired only by way of a second one.
fn is_short(state: &State, now: Timestamp) -> bool {
    let needs_second = matches!(state.members(), [only] if is_repair_due(state, only, now));
    // The Machine that is joining may have taken the spare.
    let can_have_second = state.has_spare || state.record.joining.is_some();
    state.staying().len() < state.replicas || (needs_second && can_have_second)
}

fn grow(state: &State, now: Timestamp) -> Option<Step> {
    if !is_short(state, now) {
        return None;
    }
    if let Some(obstacle) = &state.obstacle {
        return Some(Step::Wait(obstacle.clone()));
    }
    Some(match addition_risk(state.members()) {
        Some(why) => Step::wait(UNHEALTHY, format!("no member is added while {why}")),
        None => Step::BeginJoin,
    })
}

/// What follows is by choice, so it waits until nothing else is wrong or under way.
fn await_steady_state(state: &State) -> Option<Step> {
    if let Some(why) = first_problem(state.members()) {
        return Some(Step::wait(UNHEALTHY, why));
    }
    for machine in state
        .machines
        .iter()
        .filter(|machine| !machine.is_released())
    {
        let MemberMachine { name, progress, .. } = machine;
        if machine.lifecycle != Lifecycle::Active {
            let step = match machine.lifecycle {
                Lifecycle::AwaitsDrain | Lifecycle::AwaitsRemoval => "etcd cannot spare it yet",
                _ if progress.is_empty() => "starting",
                _ => progress,
            };
            let message = format!("the Machine {name} is leaving: {step}");
            return Some(Step::wait("RemovingMember", message));
        }
        if state.member_of(machine).is_none() {
            let message = format!("the Machine {name} is no member of etcd; delete it");
            return Some(Step::wait(UNHEALTHY, message));
        }
        if machine.provisioned.is_none() {
            let message = format!("the Machine {name} is taking over its server: {progress}");
            return Some(Step::wait("Adopting", message));
        }
    }
    state.obstacle.clone().map(Step::Wait)
}

fn shrink(state: &State) -> Option<Step> {
    let staying = state.staying();
    if staying.len() <= state.replicas {
        return None;
    }
    let in_zone = |zone: &Option<String>| {
        let neighbours = staying.iter().filter(|other| other.zone == *zone);
        neighbours.count()
    };
    // Of equals, this picks the first, which is the oldest.
    let victim = staying
        .iter()
        .filter(|machine| machine.is_deletable())
        .min_by_key(|machine| {
            let is_outdated = state.is_outdated(machine);
            Reverse((machine.is_marked, is_outdated, in_zone(&machine.zone)))
        });
    Some(match victim {
        Some(machine) if state.is_outdated(machine) => delete(machine, "it has been replaced"),
        Some(machine) => delete(machine, "there are too many members"),
        None => Step::wait(
            PROTECTED,
            "there are too many members, and all are protected",
        ),
    })
}

fn roll_out(state: &State, now: Timestamp) -> Option<Step> {
    let mut outdated = state.staying();
    outdated.retain(|machine| state.is_outdated(machine));
    if outdated.is_empty() {
        return None;
    }
    let is_replaceable = outdated.iter().any(|machine| machine.is_deletable());
    if is_replaceable && state.has_spare {
        return Some(Step::BeginJoin);
    }
    // The last member's server is likely to be the next one's.
    let awaits_spare = state.machines.iter().any(|machine| {
        matches!(machine.lifecycle, Lifecycle::Released(since)
            if now < plus_seconds(since, state.join_timeout_seconds))
    });
    if is_replaceable && awaits_spare {
        return Some(Step::wait(
            "RollingOut",
            "waiting for the last member's server",
        ));
    }

    let mut upgradable = outdated
        .iter()
        .filter(|machine| machine.can_change_in_place);
    if let Some(machine) = upgradable.find(|machine| machine.drift == Drift::Settings) {
        return Some(Step::BeginInPlace {
            machine: machine.name.clone(),
            is_renewal: false,
        });
    }
    let names = listed(outdated.iter().map(|machine| &machine.name));
    Some(if is_replaceable {
        Step::wait(
            "NoSpareServer",
            format!("a spare server is needed to replace {names}"),
        )
    } else {
        Step::wait(PROTECTED, format!("protection keeps {names} out of date"))
    })
}

fn delete(machine: &MemberMachine, why: impl Into<String>) -> Step {
    Step::Delete {
        machine: machine.name.clone(),
        why: why.into(),
    }
}
