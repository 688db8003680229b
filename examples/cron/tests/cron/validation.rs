//! Validation, which needs no server.

use crate::schedules::{self, crontab};
use serde_json::{Value, json};
use slipway_framework::core::{Fault, admission::Request};
use std::process::Command;

fn refusals(version: &str, spec: Value) -> Vec<Fault> {
    let object = crontab("a", version, spec);
    cron::kind().validate(Request::new(&object, None)).refusals
}

#[test]
fn a_malformed_schedule_is_refused_under_the_path_that_was_sent() {
    for (version, schedule, path, words) in schedules::malformed() {
        let faults = refusals(version, json!({"schedule": schedule}));
        assert_eq!(faults.len(), 1, "{schedule}: {faults:?}");
        assert_eq!(faults[0].path().to_string(), path, "{schedule}");
        assert!(faults[0].message().contains(words), "{}", faults[0]);
    }
}

#[test]
fn every_other_fault_is_reported_at_once() {
    let spec = json!({"schedule": "@daily", "image": "", "historyLimit": -1});
    let faults = refusals("v1", spec);
    let messages: Vec<String> = faults.iter().map(Fault::to_string).collect();
    let expected = [
        r#"spec.image: Invalid value: "": must not be empty"#,
        "spec.historyLimit: Invalid value: -1: must not be negative",
    ];
    assert_eq!(messages, expected);
}

#[test]
fn the_binary_accepts_the_samples() {
    let output = Command::new(env!("CARGO_BIN_EXE_cron"))
        .args(["validate", "-f", "samples"])
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
}
