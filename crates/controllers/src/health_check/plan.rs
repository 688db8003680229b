//! Which unhealthy Machines to repair now, and what holds the others back.

use super::diagnosis::{Diagnosis, Patient, diagnose};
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
/// A run of repairs is over once all is well this long after the last. A replacement that soon fails still counts.
const QUIET_SECONDS: i32 = 1800;

pub(super) struct Observed {
    pub(super) check: Arc<MachineHealthCheck>,
    pub(super) patients: Vec<Patient>,
    /// Further Machines that are healthy. They are only counted, so that a large fleet is not in memory at once.
    pub(super) healthy: i32,
    /// How many Machines the watched pools want and do not have. Each may be a replacement that could not be made.
    pub(super) missing: i32,
    pub(super) is_paused: bool,
}

pub(super) struct Plan {
    /// The Machines to delete, and why.
    pub(super) repairs: Vec<(Arc<Machine>, String)>,
    pub(super) status: MachineHealthCheckStatus,
    /// Why repair has stopped, if it has only just done so.
    pub(super) newly_stopped: Option<Wait>,
    pub(super) next: Next,
}

type Chart<'a> = (&'a Patient, Diagnosis);

pub(super) fn plan(observed: &Observed, now: Timestamp) -> Plan {
    let check = &*observed.check;
    let charts: Vec<Chart<'_>> = observed
        .patients
        .iter()
        .map(|it| (it, diagnose(it, &check.spec, now)))
        .collect();
    let status = check.status.clone().unwrap_or_default();
    let mut plan = Plan {
        repairs: Vec::new(),
        status,
        newly_stopped: None,
        next: Next::ON_CHANGE,
    };
    let expected = observed.healthy
        + count(
            charts
                .iter()
                .filter(|(_, diagnosis)| *diagnosis != Diagnosis::Leaving)
                .count(),
        );
    let healthy = observed.healthy
        + count(
            charts
                .iter()
                .filter(|(_, diagnosis)| *diagnosis == Diagnosis::Healthy)
                .count(),
        );

    let stop = stop(observed, &charts, expected);
    let obstacle = stop
        .clone()
        .or_else(|| repair(&mut plan, observed, &charts, now));
    let unwell = (healthy < expected).then(|| {
        Wait::new(
            "WaitingForMachines",
            format!("{healthy} of {expected} are healthy"),
        )
    });
    for (_, diagnosis) in &charts {
        if let Diagnosis::Starting {
            deadline: Some(time),
        }
        | Diagnosis::Ailing { due: time, .. } = diagnosis
            && *time > now
        {
            plan.next = plan.next.or(wake_at(*time, now));
        }
    }

    let status = &mut plan.status;
    let generation = check.metadata.generation;
    let last_reason = status
        .conditions
        .get(REMEDIATION_ALLOWED)
        .map(|last| last.reason.as_str());
    plan.newly_stopped = stop
        .clone()
        .filter(|stop| !observed.is_paused && Some(stop.reason) != last_reason);
    status.expected_machines = Some(expected);
    status.current_healthy = Some(healthy);
    status.observed_generation = generation;
    let mut reporter = Reporter {
        conditions: &mut status.conditions,
        generation,
        now,
    };
    reporter.set(stop.map_or(
        Condition::new(REMEDIATION_ALLOWED, true, "Allowed", ""),
        |it| it.condition(REMEDIATION_ALLOWED, false),
    ));
    let misspelling = check
        .spec
        .unhealthy_conditions()
        .iter()
        .find_map(UnhealthyCondition::misspelling);
    let misspelling = misspelling.map(|message| Wait::new("UnknownConditionType", message));
    reporter.stalled(
        obstacle
            .as_ref()
            .filter(|wait| wait.is_stalled())
            .or(misspelling.as_ref()),
    );
    reporter.ready(obstacle.or(misspelling).or(unwell));
    reporter.paused(observed.is_paused);
    plan
}

/// The circuit breaker. When many Machines look unhealthy at once, the fault is rarely theirs.
fn stop(observed: &Observed, charts: &[Chart<'_>], expected: i32) -> Option<Wait> {
    let unseen = charts.iter().find_map(|(_, it)| {
        if let Diagnosis::Unseen(reason) = it {
            Some(reason)
        } else {
            None
        }
    });
    // Those still within their timeouts count too, or an outage would be repaired one Machine at a time.
    let ailing = count(
        charts
            .iter()
            .filter(|(_, diagnosis)| matches!(diagnosis, Diagnosis::Ailing { .. }))
            .count(),
    );
    let limit = observed.check.spec.max_unhealthy_of(expected);
    match (observed.check.faults().first(), unseen) {
        _ if observed.is_paused => Some(Wait::new("Paused", "")),
        (Some(fault), _) => Some(Wait::new("InvalidSpec", fault.to_string())),
        (_, Some(reason)) => Some(Wait::new(
            "WorkloadUnreachable",
            format!("repair has stopped: {reason}"),
        )),
        _ if i64::from(ailing) > limit => {
            let message = format!(
                "repair has stopped: {ailing} of {expected} Machines look unhealthy, and the limit is {limit}"
            );
            Some(Wait::new("TooManyUnhealthy", message))
        }
        _ => None,
    }
}

/// Fills in the repairs and their record. Returns what stands between the Machines and health.
fn repair(
    plan: &mut Plan,
    Observed { check, missing, .. }: &Observed,
    charts: &[Chart<'_>],
    now: Timestamp,
) -> Option<Wait> {
    end_quiet_run(plan, charts, now);
    let since = plan.status.repairing_since.as_ref().map(|time| time.0);
    let in_flight = since.map_or(*missing, |since| in_flight(charts, *missing, since, now));
    let mut overdue: Vec<_> = (charts.iter())
        .filter_map(|(patient, diagnosis)| match diagnosis {
            Diagnosis::Ailing { due, why } if *due <= now => Some((*due, *patient, why)),
            _ => None,
        })
        .collect();
    overdue.sort_by_key(|(due, patient, _)| (!patient.is_replaceable, *due));

    let mut held = Vec::new();
    for (
        due,
        Patient {
            machine,
            is_replaceable,
            skew,
            ..
        },
        why,
    ) in overdue
    {
        let is_replacement = since.is_some_and(|since| created(&**machine) >= since);
        let failures = plan.status.failed_replacements.unwrap_or(0);
        let not_before = if is_replacement {
            plus_seconds(due, backoff_seconds(failures))
        } else {
            due
        };
        if is_protected(&**machine) {
            held.push((
                PROTECTED,
                format!("{} (it has the annotation {PROTECT})", machine.name_any()),
            ));
        } else if let Some(skew) = skew {
            held.push((
                skew.reason,
                format!(
                    "{} (for its replacement, {})",
                    machine.name_any(),
                    skew.message
                ),
            ));
            plan.next = plan.next.or(skew.next);
        } else if !is_replaceable {
            held.push((
                "NotReplaceable",
                format!("{} (no running set would replace it)", machine.name_any()),
            ));
        } else if not_before > now {
            held.push((
                "BackingOff",
                format!(
                    "{} (a replacement that failed too; next try at {not_before})",
                    machine.name_any()
                ),
            ));
            plan.next = plan.next.or(wake_at(not_before, now));
        } else if in_flight + count(plan.repairs.len()) >= check.spec.max_in_flight() {
            held.push((
                "WaitingForRepairs",
                format!(
                    "{} (maxInFlight is reached, counting Machines that are missing)",
                    machine.name_any()
                ),
            ));
        } else {
            plan.repairs.push((machine.clone(), why.clone()));
            plan.status.failed_replacements = Some(failures.saturating_add(is_replacement.into()));
            plan.status.last_repair_time = Some(Time(now));
            plan.status.repairing_since.get_or_insert(Time(now));
        }
    }
    match held.first() {
        Some((reason, _)) => Some(Wait::new(
            reason,
            format!("unhealthy: {}", listed(held.iter().map(|(_, line)| line))),
        )),
        None if *missing > 0 => Some(Wait::new(
            "WaitingForMachines",
            format!("its pools are {missing} short"),
        )),
        None => (in_flight > 0 || !plan.repairs.is_empty())
            .then(|| Wait::new("Repairing", "a repair is under way")),
    }
}

/// A repair has an old Machine on its way out and a new one on its way up, which may or may not overlap.
fn in_flight(charts: &[Chart<'_>], missing: i32, since: Timestamp, now: Timestamp) -> i32 {
    let is_going = |machine: &Machine| {
        machine
            .metadata
            .deletion_timestamp
            .as_ref()
            .is_some_and(|time| time.0 >= since)
    };
    let is_coming = |(patient, diagnosis): &&Chart<'_>| match diagnosis {
        // Whatever its creation time says, since the API server's clock may be behind ours.
        Diagnosis::Starting { deadline: Some(_) } => true,
        _ if created(&*patient.machine) < since => false,
        Diagnosis::Ailing { due, .. } => *due > now,
        diagnosis => matches!(diagnosis, Diagnosis::Starting { .. }),
    };
    let going = count(
        charts
            .iter()
            .filter(|(patient, _)| is_going(&patient.machine))
            .count(),
    );
    going.max(count(charts.iter().filter(is_coming).count()).saturating_add(missing))
}

fn end_quiet_run(plan: &mut Plan, charts: &[Chart<'_>], now: Timestamp) {
    let is_well = charts
        .iter()
        .all(|(patient, diagnosis)| !patient.is_replaceable || *diagnosis == Diagnosis::Healthy);
    let last = plan
        .status
        .last_repair_time
        .as_ref()
        .filter(|_| is_well && plan.status.repairing_since.is_some());
    match last.map(|last| plus_seconds(last.0, QUIET_SECONDS)) {
        Some(end) if end > now => plan.next = plan.next.or(wake_at(end, now)),
        Some(_) => (plan.status.repairing_since, plan.status.failed_replacements) = (None, None),
        None => {}
    }
}

fn backoff_seconds(failures: i32) -> i32 {
    (FIRST_BACKOFF_SECONDS << failures.clamp(0, 16)).min(MAX_BACKOFF_SECONDS)
}
