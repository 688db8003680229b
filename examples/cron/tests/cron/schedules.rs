//! Schedules that are tested both without a server and on one.

use serde_json::{Value, json};

pub(crate) fn crontab(name: &str, version: &str, spec: Value) -> Value {
    json!({
        "apiVersion": format!("cron.example.com/{version}"),
        "kind": "CronTab",
        "metadata": {"name": name},
        "spec": spec,
    })
}

pub(crate) fn other_version(version: &str) -> &'static str {
    if version == "v1" { "v2" } else { "v1" }
}

/// A version, a schedule as written there, and how the other version shows it.
pub(crate) fn valid() -> Vec<(&'static str, Value, Value)> {
    let midnight = json!({"minute": "0", "hour": "0"});
    let all_five =
        json!({"minute": "1", "hour": "2", "dayOfMonth": "3", "month": "4", "dayOfWeek": "fri"});
    vec![
        ("v1", json!("1 2 3 4 fri"), all_five.clone()),
        ("v1", json!("* * * * *"), json!({})),
        ("v1", json!("@daily"), midnight.clone()),
        ("v1", json!("@DAILY"), midnight.clone()),
        ("v1", json!("@hourly"), json!({"minute": "0"})),
        ("v1", json!(" 0  0\t* * * "), midnight),
        ("v2", all_five, json!("1 2 3 4 fri")),
        ("v2", json!({}), json!("* * * * *")),
        ("v2", json!({"hour": "*"}), json!("* * * * *")),
        ("v2", json!({"minute": "*/5"}), json!("*/5 * * * *")),
    ]
}

/// A version, a schedule as written there, and the path and the words of its refusal.
pub(crate) fn malformed() -> Vec<(&'static str, Value, &'static str, &'static str)> {
    let whole = "spec.schedule";
    let hour = "spec.schedule.hour";
    let not_five = "must have five fields";
    let bad_hour = "hour must be from 0 to 23";
    vec![
        ("v1", json!("every day"), whole, not_five),
        ("v1", json!(""), whole, not_five),
        ("v1", json!("@reboot"), whole, not_five),
        ("v1", json!("0 0 0 * * *"), whole, not_five),
        ("v1", json!("0 24 * * *"), whole, bad_hour),
        ("v1", Value::Null, whole, "say when to run"),
        ("v2", json!({"hour": "24"}), hour, bad_hour),
        ("v2", json!({"hour": "*/0"}), hour, bad_hour),
        ("v2", json!({"hour": ""}), hour, bad_hour),
        // Joined, these would pass for five good fields.
        ("v2", json!({"hour": "1 2", "month": ""}), hour, bad_hour),
        ("v2", Value::Null, whole, "say when to run"),
    ]
}
