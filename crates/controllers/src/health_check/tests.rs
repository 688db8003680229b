use super::{
    diagnosis::Patient,
    plan::{Observed, Plan, plan},
};
use crate::fixtures::*;
use kube::ResourceExt;
use serde_json::{Value, json};
use std::sync::Arc;

/// One Machine per letter: healthy, sick for 400 s, ailing for 100 s, failed, Node gone, starting for 100 s, late to
/// start, unseen (`?`) or being deleted. A capital is a replacement: it was made after second 500.
fn observed(letters: &str, patch: Value) -> Observed {
    let patient = |(index, letter): (usize, char)| {
        let node = |status, since| {
            Some(Arc::new(object(
                "n",
                json!({"status": {"conditions": [condition("Ready", status, "", since)]}}),
            )))
        };
        let (fields, node) = match letter.to_ascii_lowercase() {
            'h' => (json!({}), node("True", 0)),
            's' => (json!({}), node("Unknown", 600)),
            'a' => (json!({}), node("False", 900)),
            'f' => (json!({"status": {"failureMessage": "no"}}), None),
            'g' => (json!({"status": {"nodeRef": {"name": "n"}}}), None),
            'd' => (deleted(), None),
            _ => (json!({}), None),
        };
        let born = json!({"metadata": {"creationTimestamp": at(if letter.is_uppercase() { 550 } else { 0 })}});
        Patient {
            skew: None,
            machine: Arc::new(object(&format!("m{index}"), merged(fields, born))),
            node: if letter == '?' {
                Err("no answer".to_owned())
            } else {
                Ok(node)
            },
            starting_since: Some(at(if letter == 'l' { 0 } else { 900 })),
            is_replaceable: true,
        }
    };
    let check = object(
        "check",
        merged(
            json!({"spec": {"selector": {"matchLabels": {"pool": "a"}}}}),
            patch,
        ),
    );
    Observed {
        check: Arc::new(check),
        patients: letters.chars().enumerate().map(patient).collect(),
        healthy: 0,
        missing: 0,
        is_paused: false,
    }
}

fn summary(plan: &Plan) -> String {
    let names = plan.repairs.iter().map(|(machine, _)| machine.name_any());
    names
        .chain([plan.status.conditions.get("Ready").unwrap().reason.clone()])
        .collect::<Vec<_>>()
        .join(" ")
}

fn in_a_run(failures: i32) -> Value {
    json!({"spec": {"maxUnhealthy": "100%"}, "status": {"repairingSince": at(500), "lastRepairTime": at(500), "failedReplacements": failures}})
}

#[test]
fn what_is_repaired_and_when_to_look_again() {
    for (letters, spec, expected, next) in [
        ("hh", json!({}), "Ready", None),
        ("hs", json!({}), "m1 Repairing", None),
        ("hf", json!({}), "m1 Repairing", None),
        ("hg", json!({}), "m1 Repairing", None),
        ("hl", json!({}), "m1 Repairing", None),
        (
            "hl",
            json!({"nodeStartupTimeoutSeconds": 0}),
            "WaitingForMachines",
            None,
        ),
        ("ha", json!({}), "WaitingForMachines", Some(200)),
        ("hb", json!({}), "WaitingForMachines", Some(500)),
        ("hs", json!({"unhealthyConditions": []}), "Ready", None),
        ("hs", json!({"selector": null}), "InvalidSpec", None),
    ] {
        let plan = plan(&observed(letters, json!({"spec": spec})), now());
        assert_eq!(
            (
                summary(&plan).as_str(),
                plan.next.delay().map(|it| it.as_secs())
            ),
            (expected, next),
            "{letters}"
        );
    }
}

#[test]
fn repair_stops_when_many_look_unhealthy_or_none_can_be_seen() {
    for (letters, limit, expected) in [
        ("hss", json!(null), "TooManyUnhealthy"),
        ("hhsaa", json!(null), "TooManyUnhealthy"),
        ("hhhsa", json!(null), "m3 Repairing"),
        ("sbbbb", json!(null), "m0 Repairing"),
        ("hs", json!(0), "TooManyUnhealthy"),
        ("hs?", json!("100%"), "WorkloadUnreachable"),
    ] {
        let plan = plan(
            &observed(letters, json!({"spec": {"maxUnhealthy": limit}})),
            now(),
        );
        assert_eq!(summary(&plan), expected, "{letters}");
        assert_eq!(
            plan.status.conditions.is_true("RemediationAllowed"),
            plan.newly_stopped.is_none()
        );
        assert_eq!(plan.repairs.is_empty(), plan.newly_stopped.is_some());
    }
}

#[test]
fn repairs_in_flight_are_capped() {
    for (letters, cap, expected) in [
        ("sss", 1, "m0 WaitingForRepairs"),
        ("sss", 2, "m0 m1 WaitingForRepairs"),
        ("dss", 1, "WaitingForRepairs"),
        ("Bss", 1, "WaitingForRepairs"),
        ("Ass", 1, "WaitingForRepairs"),
        ("dBss", 2, "m2 WaitingForRepairs"),
        ("Hs", 1, "m1 Repairing"),
    ] {
        let patch = merged(in_a_run(0), json!({"spec": {"maxInFlight": cap}}));
        assert_eq!(
            summary(&plan(&observed(letters, patch), now())),
            expected,
            "{letters}"
        );
    }
}

#[test]
fn each_replacement_that_fails_doubles_the_wait_until_all_has_been_well_for_a_while() {
    // The replacement has been overdue since second 900.
    for (failures, repaired_at) in [(0, 930), (1, 960), (2, 1020), (50, 4500)] {
        let observed = observed("S", in_a_run(failures));
        assert_eq!(summary(&plan(&observed, at(repaired_at - 1))), "BackingOff");
        let plan = plan(&observed, at(repaired_at));
        assert_eq!(
            (summary(&plan).as_str(), plan.status.failed_replacements),
            ("m0 Repairing", Some(failures + 1))
        );
    }
    let failures_at = |second| {
        plan(&observed("H", in_a_run(3)), at(second))
            .status
            .failed_replacements
    };
    assert_eq!((failures_at(2299), failures_at(2300)), (Some(3), None));
}

#[test]
fn a_machine_that_nothing_would_replace_is_only_reported() {
    let mut observed = observed("hs", json!({}));
    observed.patients[1].is_replaceable = false;
    assert_eq!(summary(&plan(&observed, now())), "NotReplaceable");
}

#[test]
fn a_replacement_that_has_not_been_made_is_still_in_flight() {
    for (letters, patch, expected) in [
        ("hhs", json!({}), "WaitingForRepairs"),
        ("sss", in_a_run(0), "WaitingForRepairs"),
        ("hh", in_a_run(0), "WaitingForMachines"),
    ] {
        assert_eq!(
            summary(&plan(
                &Observed {
                    missing: 1,
                    ..observed(letters, patch)
                },
                now()
            )),
            expected
        );
    }
}
