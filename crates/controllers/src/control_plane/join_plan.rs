//! Picks the next step for the one Machine that is becoming a member. These are pure functions.

use super::{
    quorum::addition_risk,
    record::Joining,
    state::{Drift, Lifecycle, MemberMachine, State},
    step::Step,
};
use crate::{deadline::plus_seconds, report::listed};
use jiff::Timestamp;
use slipway_provider::JobState;

pub(super) const JOINING: &str = "MemberJoining";
pub(super) const INIT_FAILED: &str = "InitFailed";

/// The next step until the cluster has answered.
///
/// A server that has had the keys may be running a cluster that we cannot see. So only a person
/// gives it up, and no other is begun until its Machine is gone.
pub(super) fn first_member(state: &State, now: Timestamp) -> Step {
    // A cluster with these keys runs already, as after the restore of an early backup.
    let is_any_leaving = state.machines.iter().any(MemberMachine::is_leaving);
    if state.api_answers && !state.record.has_handed_over() && !is_any_leaving {
        return Step::RecordRunning;
    }
    let Some(joining) = &state.record.joining else {
        return begin_first_member(state);
    };
    let Some(deadline) = joining.deadline else {
        return before_hand_over(state, joining, true, now);
    };

    let is_unfinished = matches!(
        state.join_job,
        Some(JobState::NotStarted | JobState::Running(_) | JobState::Failed(_))
    );
    if state.api_answers && !is_unfinished {
        return Step::RecordRunning;
    }

    let name = &joining.machine;
    let machine = state.machine(name);
    let retry = format!("to destroy its server and try again, delete the Machine {name}");
    match (machine, &state.join_job) {
        (Some(machine), _) if machine.is_leaving() => Step::EndJoin,
        (None, _) if deadline <= now => Step::EndJoin,
        (None, _) => Step::wait(
            JOINING,
            format!("the Machine {name} is gone, but may come up"),
        ),
        (_, Some(JobState::Failed(why))) => Step::wait(INIT_FAILED, format!("{why}; {retry}")),
        (_, Some(JobState::Running(what))) => Step::wait(JOINING, format!("{name}: {what}")),
        (_, Some(JobState::NotStarted)) => Step::HandOver,
        _ if deadline <= now => {
            let why = state.members.as_ref().err().cloned().unwrap_or_default();
            let message = format!("{why}; check the load balancer or, {retry}");
            Step::wait(INIT_FAILED, message)
        }
        (_, Some(JobState::Succeeded)) => {
            Step::wait(JOINING, "waiting for the API to answer at the endpoint")
        }
        (_, None) => Step::HandOver,
    }
}

fn begin_first_member(state: &State) -> Step {
    let is_held = |machine: &&MemberMachine| machine.is_leaving() && !machine.is_released();
    if let Some(machine) = state.machines.iter().find(is_held) {
        return Step::Release(machine.name.clone());
    }
    if !state.machines.is_empty() {
        let names = listed(state.machines.iter().map(|machine| &machine.name));
        let message = format!("no first member is made until these Machines are gone: {names}");
        return Step::wait("WaitingForMachines", message);
    }
    state.obstacle.clone().map_or(Step::BeginJoin, Step::Wait)
}

/// The next step for a Machine that joins a running cluster, if there is one.
pub(super) fn later_member(state: &State, is_wanted: bool, now: Timestamp) -> Option<Step> {
    let joining = state.record.joining.as_ref()?;
    if joining.deadline.is_none() {
        return Some(before_hand_over(state, joining, is_wanted, now));
    }

    let name = &joining.machine;
    let waiting = |what: &str| Step::wait(JOINING, format!("{name}: {what}"));
    let Some(machine) = state.machine(name) else {
        return Some(match state.may_be_joining(now) {
            true => waiting("it is gone, but kubeadm may still be running on its server"),
            false => Step::EndJoin,
        });
    };
    if machine.lifecycle != Lifecycle::Active {
        return Some(waiting("it is deleted, but kubeadm may still be adding it"));
    }

    let member = state.member_of(machine);
    let is_overdue = joining.deadline.is_some_and(|deadline| deadline <= now);
    let is_running = matches!(state.join_job, Some(JobState::Running(_)));
    let has_joined = member.is_some_and(|member| member.is_voting() && member.has_joined);
    // A voter that is not well is left to the rules for repairs.
    let is_promoted = member.is_some_and(|member| !member.is_learner);
    if (has_joined && !is_running) || (is_promoted && is_overdue) {
        return Some(Step::EndJoin);
    }

    // Each new try puts the deadline off, so the tries must end.
    let last_try = machine
        .provisioned
        .map(|since| plus_seconds(since, state.join_timeout_seconds));
    let may_retry = last_try.is_some_and(|last_try| now < last_try);
    Some(match (&state.join_job, member) {
        (Some(JobState::Failed(why)), _) if is_overdue => give_up(machine, why),
        _ if is_overdue => give_up(machine, "it has not joined in time"),
        // It is replaced only at the deadline, which leaves time to read the log.
        (Some(JobState::Failed(why)), _) => Step::wait("JoinFailed", format!("{name}: {why}")),
        (Some(JobState::Running(what)), _) => waiting(what),
        (_, Some(member)) => waiting(member.problem().unwrap_or("waiting for kubeadm")),
        (Some(JobState::Succeeded), None) => waiting("waiting for etcd to list it"),
        (Some(JobState::NotStarted) | None, None) if may_retry => hand_over(state),
        (_, None) => waiting("waiting for kubeadm"),
    })
}

/// Until it has had the keys, a Machine can be given up at no risk.
fn before_hand_over(state: &State, joining: &Joining, is_wanted: bool, now: Timestamp) -> Step {
    let name = &joining.machine;
    let Some(machine) = state.machine(name) else {
        return match &state.obstacle {
            None if is_wanted => Step::CreateMachine,
            _ => Step::EndJoin,
        };
    };
    let is_over = |since: Timestamp| plus_seconds(since, state.join_timeout_seconds) <= now;
    let waiting = Step::wait(JOINING, format!("{name}: {}", machine.progress));

    match machine.provisioned {
        _ if machine.is_leaving() => Step::EndJoin,
        _ if machine.lifecycle != Lifecycle::Active => waiting,
        _ if !is_wanted => give_up(machine, "it is no longer needed"),
        _ if machine.drift != Drift::None => give_up(machine, "the spec has changed"),
        // The pause keeps a provider that always fails from being asked without end.
        _ if machine.has_failed && is_over(machine.created) => give_up(machine, "it has failed"),
        None => waiting,
        Some(since) if state.join_job.is_none() && is_over(since) => {
            give_up(machine, "its server has not come up in time")
        }
        Some(_) => match &state.join_job {
            Some(JobState::Failed(why)) => Step::wait("JoinFailed", format!("{name}: {why}")),
            _ => hand_over(state),
        },
    }
}

fn hand_over(state: &State) -> Step {
    if let Some(obstacle) = &state.obstacle {
        return Step::Wait(obstacle.clone());
    }
    match addition_risk(state.members()) {
        Some(why) => Step::wait(JOINING, format!("no member is added while {why}")),
        None => Step::HandOver,
    }
}

fn give_up(machine: &MemberMachine, why: &str) -> Step {
    let name = machine.name.clone();
    if machine.is_protected {
        return Step::wait("JoinFailed", format!("{name} is protected, but {why}"));
    }
    Step::Delete {
        machine: name,
        why: why.to_owned(),
    }
}
