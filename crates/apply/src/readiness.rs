//! Whether an object of any kind is ready, by the conventions that most kinds' statuses follow.

use crate::json::{items, text};
use serde_json::Value;

/// The conditions that sum an object up. The first that an object has is the one that counts.
const SUMMARY_CONDITIONS: [&str; 3] = ["Ready", "Available", "Established"];

/// The object's condition of this type, or null.
pub(crate) fn condition<'a>(object: &'a Value, type_: &str) -> &'a Value {
    items(&object["status"]["conditions"])
        .iter()
        .find(|condition| condition["type"] == type_)
        .unwrap_or(&Value::Null)
}

/// Why an object that has a status subresource is not ready. `None` if it is ready.
pub(crate) fn why_not_ready(object: &Value) -> Option<String> {
    if is_status_stale(object) {
        return Some("its controller has not reported on this generation".to_owned());
    }

    let mut summaries = SUMMARY_CONDITIONS
        .iter()
        .map(|type_| condition(object, type_));
    if let Some(summary) = summaries.find(|summary| !summary.is_null()) {
        if summary["status"] != "True" && summary["reason"] != "PodCompleted" {
            return Some(describe(summary));
        }
        // Only Ready settles the matter. Available stays true throughout a Deployment's rollout.
        if summary["type"] == "Ready" {
            return None;
        }
    }

    let desired = object["spec"]["replicas"].as_i64()?;
    let total = object["status"]["replicas"].as_i64().unwrap_or(0);
    let ready = object["status"]["readyReplicas"].as_i64().unwrap_or(0);
    let ready = ready.min(up_to_date_replicas(object));
    if ready >= desired && total == desired {
        return None;
    }
    Some(format!(
        "{ready} of {desired} replicas are up to date and ready"
    ))
}

fn is_status_stale(object: &Value) -> bool {
    // Kinds that have a controller count generations. The others may never get a status.
    let Some(generation) = object["metadata"]["generation"].as_i64() else {
        return false;
    };
    let status = &object["status"];
    match &status["observedGeneration"] {
        Value::Null => status.is_null() || object["spec"]["replicas"].is_number(),
        observed => observed
            .as_i64()
            .is_some_and(|observed| observed < generation),
    }
}

fn describe(condition: &Value) -> String {
    let description = format!(
        "{} is {}: {} {}",
        text(&condition["type"]),
        text(&condition["status"]),
        text(&condition["reason"]),
        text(&condition["message"])
    );
    description.trim_end().to_owned()
}

/// How many replicas need no update. `i64::MAX` stands for all of them.
fn up_to_date_replicas(object: &Value) -> i64 {
    let strategy = &object["spec"]["updateStrategy"];
    if strategy["type"] == "OnDelete" {
        return i64::MAX;
    }

    let updated = object["status"]["updatedReplicas"].as_i64();
    // These two kinds omit the count when it is zero. Any other kind that omits it does not have
    // it.
    let omits_zero = object["apiVersion"] == "apps/v1"
        && matches!(text(&object["kind"]), "Deployment" | "StatefulSet");
    if !omits_zero {
        return updated.unwrap_or(i64::MAX);
    }
    let partition = strategy["rollingUpdate"]["partition"].as_i64().unwrap_or(0);
    updated.unwrap_or(0).saturating_add(partition)
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn with_condition(type_: &str, status: &str) -> Value {
        json!({"conditions": [{"type": type_, "status": status, "reason": "Why"}]})
    }

    fn counts(all: i32, updated: i32) -> Value {
        json!({
            "observedGeneration": 2,
            "replicas": all,
            "readyReplicas": all,
            "updatedReplicas": updated,
        })
    }

    #[test]
    fn what_counts_as_ready() {
        for (replicas, status, expected) in [
            (None, json!(null), Some("has not reported")),
            (None, json!({"loadBalancer": {}}), None),
            (
                None,
                json!({"observedGeneration": 1}),
                Some("has not reported"),
            ),
            (
                None,
                with_condition("Ready", "False"),
                Some("Ready is False: Why"),
            ),
            (None, with_condition("Established", "True"), None),
            (Some(2), json!({}), Some("has not reported")),
            (Some(2), counts(3, 1), Some("1 of 2 replicas")),
            (Some(2), counts(2, 2), None),
        ] {
            let object = json!({
                "metadata": {"generation": 2},
                "spec": {"replicas": replicas},
                "status": status,
            });
            match (why_not_ready(&object), expected) {
                (Some(found), Some(expected)) => {
                    assert!(found.contains(expected), "{status}: {found}")
                }
                (found, expected) => assert_eq!(found.as_deref(), expected, "{status}"),
            }
        }
    }

    #[test]
    fn a_rollout_that_has_not_begun_is_not_ready() {
        for (kind, strategy, expected) in [
            ("Deployment", json!(null), Some("0 of 2")),
            (
                "StatefulSet",
                json!({"rollingUpdate": {"partition": 1}}),
                Some("1 of 2"),
            ),
            (
                "StatefulSet",
                json!({"rollingUpdate": {"partition": 2}}),
                None,
            ),
            ("StatefulSet", json!({"type": "OnDelete"}), None),
            ("ReplicaSet", json!(null), None),
        ] {
            let status = json!({"observedGeneration": 2, "replicas": 2, "readyReplicas": 2});
            let spec = json!({"replicas": 2, "updateStrategy": strategy});
            let found = why_not_ready(
                &json!({"apiVersion": "apps/v1", "kind": kind, "spec": spec, "status": status}),
            );
            assert_eq!(
                found,
                expected.map(|count| format!("{count} replicas are up to date and ready")),
                "{kind}"
            );
        }
    }
}
