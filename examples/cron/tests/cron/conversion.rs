//! Conversion, which needs no server.

use crate::schedules::{self, crontab, other_version};
use serde_json::json;
use slipway_framework::core::testing::check_conversion;

#[test]
fn conversion_loses_nothing() {
    let seed = 1;
    let cases = 200;
    check_conversion(&cron::kind(), seed, cases).unwrap();
}

#[test]
fn a_schedule_converts_and_comes_back_as_written() {
    let kind = cron::kind();
    for (version, written, expected) in schedules::valid() {
        let original = crontab("a", version, json!({"schedule": written}));
        let converted = kind.convert(&original, other_version(version)).unwrap();
        assert_eq!(converted["spec"], json!({"schedule": expected}));
        assert_eq!(kind.convert(&converted, version).unwrap(), original);
    }
}

#[test]
fn an_edit_at_v2_replaces_a_nickname() {
    let kind = cron::kind();
    let original = crontab("a", "v1", json!({"schedule": "@daily"}));
    let mut edited = kind.convert(&original, "v2").unwrap();
    edited["spec"]["schedule"]["hour"] = json!("4");
    let back = kind.convert(&edited, "v1").unwrap();
    assert_eq!(back["spec"]["schedule"], "0 4 * * *");
}
