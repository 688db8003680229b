//! The health check controller's rules, as tables.

use super::{
    observe::Observed,
    plan::{Plan, plan},
    target::Target,
};
use crate::fixtures::*;
use kube::ResourceExt;
use serde_json::{Value, json};
use slipway_provider::Node;
use std::sync::Arc;

fn node(ready: &str, since: i64) -> Option<Arc<Node>> {
    let status = json!({"conditions": [condition("Ready", ready, "", since)]});
    Some(Arc::new(object("n", json!({"status": status}))))
}

/// The Machine that a letter stands for. A capital is a replacement, created after second 500.
///
/// | Letter | The Machine |
/// |---|---|
/// | `h` | is healthy |
/// | `s` | has had an unready Node for 400 s, which is past the timeout |
/// | `a` | has had an unready Node for 100 s |
/// | `f` | has failed |
/// | `g` | has lost its Node |
/// | `b` | has been starting for 100 s |
/// | `l` | has been starting for longer than the timeout |
/// | `?` | is in a cluster that cannot be reached |
/// | `d` | is being deleted |
fn target(name: &str, letter: char) -> Target {
    let fields = match letter.to_ascii_lowercase() {
        'f' => json!({"status": {"failureMessage": "no"}}),
        'g' => json!({"status": {"nodeRef": {"name": "n"}}}),
        'd' => deleted(),
        _ => json!({}),
    };
    let node = match letter.to_ascii_lowercase() {
        'h' => Ok(node("True", 0)),
        's' => Ok(node("Unknown", 600)),
        'a' => Ok(node("False", 900)),
        '?' => Err("no answer".to_owned()),
        _ => Ok(None),
    };
    let created = if letter.is_uppercase() { 550 } else { 0 };
    let metadata = json!({"metadata": {"creationTimestamp": at(created)}});

    Target {
        machine: Arc::new(object(name, merged(fields, metadata))),
        node,
        starting_since: Some(at(if letter == 'l' { 0 } else { 900 })),
        is_failure_final: true,
        is_replaceable: true,
        skew: None,
    }
}

/// A check with one Machine for each letter, named `m0`, `m1` and so on. See [`target`].
fn observed(letters: &str, patch: Value) -> Observed {
    let selector = json!({"spec": {"selector": {"matchLabels": {"pool": "a"}}}});
    let targets = letters
        .chars()
        .enumerate()
        .map(|(index, letter)| target(&format!("m{index}"), letter))
        .collect();
    Observed {
        check: Arc::new(object("check", merged(selector, patch))),
        targets,
        healthy: 0,
        missing: 0,
        is_paused: false,
    }
}

/// The names of the Machines to repair, and then the reason of `Ready`.
fn summary(plan: &Plan) -> String {
    let mut words: Vec<_> = plan
        .repairs
        .iter()
        .map(|(machine, _)| machine.name_any())
        .collect();
    words.push(plan.status.conditions.get("Ready").unwrap().reason.clone());
    words.join(" ")
}

/// The fields of a check whose run of repairs began at second 500.
fn in_a_run(failures: i32) -> Value {
    json!({
        "spec": {"maxUnhealthy": "100%"},
        "status": {
            "repairingSince": at(500),
            "lastRepairTime": at(500),
            "failedReplacements": failures,
        },
    })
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
        assert_eq!(summary(&plan), expected, "{letters}");
        assert_eq!(
            plan.next.delay().map(|delay| delay.as_secs()),
            next,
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
        assert_eq!(summary(&plan), "m0 Repairing");
        assert_eq!(plan.status.failed_replacements, Some(failures + 1));
    }
    let failures_at = |second| {
        plan(&observed("H", in_a_run(3)), at(second))
            .status
            .failed_replacements
    };
    assert_eq!(failures_at(2299), Some(3));
    assert_eq!(failures_at(2300), None);
}

#[test]
fn a_machine_that_nothing_would_replace_is_only_reported() {
    let mut observed = observed("hs", json!({}));
    observed.targets[1].is_replaceable = false;
    assert_eq!(summary(&plan(&observed, now())), "NotReplaceable");
}

#[test]
fn an_error_that_another_controller_may_clear_is_no_cause_for_repair() {
    let mut observed = observed("hf", json!({}));
    observed.targets[1].node = Ok(node("True", 0));
    assert_eq!(plan(&observed, now()).repairs.len(), 1);
    observed.targets[1].is_failure_final = false;
    assert!(plan(&observed, now()).repairs.is_empty());
}

#[test]
fn a_replacement_that_has_not_been_made_is_still_in_flight() {
    for (letters, patch, expected) in [
        ("hhs", json!({}), "WaitingForRepairs"),
        ("sss", in_a_run(0), "WaitingForRepairs"),
        ("hh", in_a_run(0), "WaitingForMachines"),
    ] {
        let observed = Observed {
            missing: 1,
            ..observed(letters, patch)
        };
        assert_eq!(summary(&plan(&observed, now())), expected);
    }
}
