//! Decides which unhealthy Machines to repair now, and what holds the others back. These are pure
//! functions.
//!
//! Repairs come in runs. A run begins with its first repair, at `status.repairingSince`, and ends
//! once all has been well for a while. A Machine that was created during a run counts as a
//! replacement, and each replacement that fails doubles the wait before the next.

use super::{
    observe::Observed,
    target::{CheckResult, Target},
};
use crate::{
    deadline::{plus_seconds, wake_at},
    origin::created,
    protection::{PROTECTED, is_protected},
    report::{Reporter, Wait, count, listed},
};
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::ResourceExt;
use slipway_api::{
    v1beta1::{Machine, MachineHealthCheck, MachineHealthCheckStatus, UnhealthyCondition},
    well_known::{annotation::PROTECT, condition::REMEDIATION_ALLOWED},
};
use slipway_core::Condition;
use slipway_operator::Next;
use std::sync::Arc;

const FIRST_BACKOFF_SECONDS: i32 = 30;
const MAX_BACKOFF_SECONDS: i32 = 3600;
/// A run of repairs ends if all is well this long after its last repair. It does not end at once,
/// so that a replacement which soon fails still counts as a failure.
const QUIET_SECONDS: i32 = 1800;

pub(super) struct Plan {
    /// The Machines to delete, and why.
    pub(super) repairs: Vec<(Arc<Machine>, String)>,
    pub(super) status: MachineHealthCheckStatus,
    /// Why repair has stopped, if it has only just done so.
    pub(super) newly_stopped: Option<Wait>,
    pub(super) next: Next,
}

/// A target, and what the check makes of it.
struct CheckedTarget<'a> {
    target: &'a Target,
    result: CheckResult,
}

/// A target that has been unhealthy for long enough to be repaired.
struct Overdue<'a> {
    target: &'a Target,
    due: Timestamp,
    why: &'a str,
}

pub(super) fn plan(observed: &Observed, now: Timestamp) -> Plan {
    let check = &*observed.check;
    let targets: Vec<_> = observed
        .targets
        .iter()
        .map(|target| CheckedTarget {
            target,
            result: target.health(&check.spec, now),
        })
        .collect();
    let expected =
        observed.healthy + count_where(&targets, |checked| checked.result != CheckResult::Deleting);
    let healthy =
        observed.healthy + count_where(&targets, |checked| checked.result == CheckResult::Healthy);

    let mut plan = Plan {
        repairs: Vec::new(),
        status: check.status.clone().unwrap_or_default(),
        newly_stopped: None,
        next: next_timeout(&targets, now),
    };
    plan.status.expected_machines = Some(expected);
    plan.status.current_healthy = Some(healthy);
    plan.status.observed_generation = check.metadata.generation;

    let stop = reason_to_stop(observed, &targets, expected);
    let obstacle = match &stop {
        Some(stop) => {
            let last = plan.status.conditions.get(REMEDIATION_ALLOWED);
            if !observed.is_paused && last.is_none_or(|last| last.reason != stop.reason) {
                plan.newly_stopped = Some(stop.clone());
            }
            Some(stop.clone())
        }
        None => plan_repairs(&mut plan, observed, &targets, now),
    };

    let mut reporter = Reporter {
        conditions: &mut plan.status.conditions,
        generation: check.metadata.generation,
        now,
    };
    reporter.set(match &stop {
        Some(stop) => stop.condition(REMEDIATION_ALLOWED, false),
        None => Condition::new(REMEDIATION_ALLOWED, true, "Allowed", ""),
    });
    let misspelling = misspelt_condition(check);
    let stall = obstacle.as_ref().filter(|wait| wait.is_stalled());
    reporter.stalled(stall.or(misspelling.as_ref()));
    reporter.ready(
        obstacle
            .or(misspelling)
            .or_else(|| await_health(healthy, expected)),
    );
    reporter.paused(observed.is_paused);
    plan
}

/// When the first of the timeouts that are still running ends.
fn next_timeout(targets: &[CheckedTarget<'_>], now: Timestamp) -> Next {
    let mut next = Next::ON_CHANGE;
    for checked in targets {
        let timeout = match checked.result {
            CheckResult::Starting { deadline } => deadline,
            CheckResult::Unhealthy { due, .. } => Some(due),
            _ => None,
        };
        if let Some(timeout) = timeout
            && timeout > now
        {
            next = next.or(wake_at(timeout, now));
        }
    }
    next
}

fn misspelt_condition(check: &MachineHealthCheck) -> Option<Wait> {
    let conditions = check.spec.unhealthy_conditions();
    let message = conditions
        .iter()
        .find_map(UnhealthyCondition::misspelling)?;
    Some(Wait::new("UnknownConditionType", message))
}

fn await_health(healthy: i32, expected: i32) -> Option<Wait> {
    if healthy >= expected {
        return None;
    }
    let message = format!("{healthy} of {expected} are healthy");
    Some(Wait::new("WaitingForMachines", message))
}

/// Why nothing may be repaired now. This is the circuit breaker: when many Machines look unhealthy
/// at once, the fault is rarely theirs.
fn reason_to_stop(
    observed: &Observed,
    targets: &[CheckedTarget<'_>],
    expected: i32,
) -> Option<Wait> {
    if observed.is_paused {
        return Some(Wait::new("Paused", ""));
    }
    if let Some(fault) = observed.check.faults().first() {
        return Some(Wait::new("InvalidSpec", fault.to_string()));
    }
    for checked in targets {
        if let CheckResult::Unknown(reason) = &checked.result {
            let message = format!("repair has stopped: {reason}");
            return Some(Wait::new("WorkloadUnreachable", message));
        }
    }

    // Machines that are still within their timeouts count too. Otherwise an outage would be
    // repaired one Machine at a time, as each timeout ends.
    let unhealthy = count_where(targets, |checked| {
        matches!(checked.result, CheckResult::Unhealthy { .. })
    });
    let limit = observed.check.spec.max_unhealthy_of(expected);
    if i64::from(unhealthy) > limit {
        let message = format!(
            "repair has stopped: {unhealthy} of {expected} Machines look unhealthy, and the limit \
             is {limit}"
        );
        return Some(Wait::new("TooManyUnhealthy", message));
    }
    None
}

/// Adds the repairs to the plan and its status. Returns what keeps the check from being ready.
fn plan_repairs(
    plan: &mut Plan,
    observed: &Observed,
    targets: &[CheckedTarget<'_>],
    now: Timestamp,
) -> Option<Wait> {
    end_quiet_run(plan, targets, now);
    let run_began = plan.status.repairing_since.as_ref().map(|time| time.0);
    let in_flight = match run_began {
        Some(began) => repairs_in_flight(targets, observed.missing, began, now),
        None => observed.missing,
    };

    let mut held_back = Vec::new();
    for Overdue { target, due, why } in overdue(targets, now) {
        let is_replacement = run_began.is_some_and(|began| created(&*target.machine) >= began);
        let failures = plan.status.failed_replacements.unwrap_or(0);
        let not_before = if is_replacement {
            plus_seconds(due, backoff_seconds(failures))
        } else {
            due
        };
        let has_room = in_flight + count(plan.repairs.len()) < observed.check.spec.max_in_flight();

        if let Some(wait) = reason_to_hold_back(target, not_before, has_room, now) {
            plan.next = plan.next.or(wait.next);
            held_back.push(wait);
            continue;
        }
        plan.repairs.push((target.machine.clone(), why.to_owned()));
        plan.status.failed_replacements = Some(failures.saturating_add(is_replacement.into()));
        plan.status.last_repair_time = Some(Time(now));
        plan.status.repairing_since.get_or_insert(Time(now));
    }

    if let Some(first) = held_back.first() {
        let machines = listed(held_back.iter().map(|wait| &wait.message));
        return Some(Wait::new(first.reason, format!("unhealthy: {machines}")));
    }
    if observed.missing > 0 {
        let message = format!("its pools are {} short", observed.missing);
        return Some(Wait::new("WaitingForMachines", message));
    }
    if in_flight > 0 || !plan.repairs.is_empty() {
        return Some(Wait::new("Repairing", "a repair is under way"));
    }
    None
}

/// The targets that are due for repair: those that can be replaced first, then the longest overdue.
fn overdue<'a>(targets: &'a [CheckedTarget<'_>], now: Timestamp) -> Vec<Overdue<'a>> {
    let mut overdue = Vec::new();
    for checked in targets {
        if let CheckResult::Unhealthy { due, why } = &checked.result
            && *due <= now
        {
            overdue.push(Overdue {
                target: checked.target,
                due: *due,
                why,
            });
        }
    }
    overdue.sort_by_key(|overdue| (!overdue.target.is_replaceable, overdue.due));
    overdue
}

/// Why an overdue target is not repaired now. The message names the Machine.
fn reason_to_hold_back(
    target: &Target,
    not_before: Timestamp,
    has_room: bool,
    now: Timestamp,
) -> Option<Wait> {
    let name = target.machine.name_any();
    if is_protected(&*target.machine) {
        let message = format!("{name} (it has the annotation {PROTECT})");
        return Some(Wait::new(PROTECTED, message));
    }
    if let Some(skew) = &target.skew {
        let message = format!("{name} (for its replacement, {})", skew.message);
        return Some(Wait::new(skew.reason, message).until(skew.next));
    }
    if !target.is_replaceable {
        let message = format!("{name} (no running set would replace it)");
        return Some(Wait::new("NotReplaceable", message));
    }
    if not_before > now {
        let message = format!("{name} (a replacement that failed too; next try at {not_before})");
        return Some(Wait::new("BackingOff", message).until(wake_at(not_before, now)));
    }
    if !has_room {
        let message =
            format!("{name} (maxInFlight is reached, counting Machines that are missing)");
        return Some(Wait::new("WaitingForRepairs", message));
    }
    None
}

/// How many repairs of the current run are not finished.
///
/// A repair has an old Machine that is being deleted and a new one that is starting. The two may
/// overlap, so this is the larger of the two counts and not their sum.
fn repairs_in_flight(
    targets: &[CheckedTarget<'_>],
    missing: i32,
    run_began: Timestamp,
    now: Timestamp,
) -> i32 {
    let deleting = count_where(targets, |checked| {
        let deleted = checked.target.machine.metadata.deletion_timestamp.as_ref();
        deleted.is_some_and(|time| time.0 >= run_began)
    });
    let starting = count_where(targets, |checked| {
        is_starting_replacement(checked, run_began, now)
    });
    deleting.max(starting.saturating_add(missing))
}

fn is_starting_replacement(
    checked: &CheckedTarget<'_>,
    run_began: Timestamp,
    now: Timestamp,
) -> bool {
    let is_new = created(&*checked.target.machine) >= run_began;
    match checked.result {
        // Its creation time is ignored, since the API server's clock may be behind ours.
        CheckResult::Starting { deadline: Some(_) } => true,
        CheckResult::Starting { deadline: None } => is_new,
        CheckResult::Unhealthy { due, .. } => is_new && due > now,
        _ => false,
    }
}

/// Ends the run of repairs if all has been well for long enough, or else plans to look again then.
fn end_quiet_run(plan: &mut Plan, targets: &[CheckedTarget<'_>], now: Timestamp) {
    let is_all_well = targets
        .iter()
        .filter(|checked| checked.target.is_replaceable)
        .all(|checked| checked.result == CheckResult::Healthy);
    if !is_all_well || plan.status.repairing_since.is_none() {
        return;
    }
    let Some(last_repair) = &plan.status.last_repair_time else {
        return;
    };

    let end = plus_seconds(last_repair.0, QUIET_SECONDS);
    if end > now {
        plan.next = plan.next.or(wake_at(end, now));
    } else {
        plan.status.repairing_since = None;
        plan.status.failed_replacements = None;
    }
}

fn backoff_seconds(failures: i32) -> i32 {
    (FIRST_BACKOFF_SECONDS << failures.clamp(0, 16)).min(MAX_BACKOFF_SECONDS)
}

fn count_where(
    targets: &[CheckedTarget<'_>],
    predicate: impl Fn(&CheckedTarget<'_>) -> bool,
) -> i32 {
    count(targets.iter().filter(|checked| predicate(checked)).count())
}
