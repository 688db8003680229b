//! Small objects for the planners' tests.

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use slipway_api::v1beta1::Machine;
use std::sync::Arc;

pub(crate) fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

/// The present, in every test.
pub(crate) fn now() -> Timestamp {
    at(1000)
}

/// Applies a JSON merge patch.
pub(crate) fn merged(mut base: Value, patch: Value) -> Value {
    json_patch::merge(&mut base, &patch);
    base
}

/// An object whose UID is its name.
pub(crate) fn object<K: DeserializeOwned>(name: &str, fields: Value) -> K {
    let metadata = json!({
        "name": name,
        "namespace": "ns",
        "uid": name,
        "generation": 1,
        "creationTimestamp": at(0),
    });
    let base = json!({"metadata": metadata, "spec": {}});
    serde_json::from_value(merged(base, fields)).unwrap()
}

/// The fields of a set or a deployment that selects `pool: a`.
pub(crate) fn pool(replicas: i32, version: &str) -> Value {
    let template = json!({"metadata": {"labels": {"pool": "a"}}, "spec": {"version": version}});
    let selector = json!({"matchLabels": {"pool": "a"}});
    json!({"spec": {"replicas": replicas, "selector": selector, "template": template}})
}

pub(crate) fn annotated(key: &str, value: &str) -> Value {
    json!({"metadata": {"annotations": {key: value}}})
}

pub(crate) fn deleted() -> Value {
    json!({"metadata": {"deletionTimestamp": at(900)}})
}

pub(crate) fn condition(type_: &str, status: &str, reason: &str, since: i64) -> Value {
    json!({"type": type_, "status": status, "reason": reason, "lastTransitionTime": at(since)})
}

/// A pool's Machines, one for each letter. A later Machine is an older one.
///
/// The letters are `a` for available, `u` for unready, `f` for failed, `?` for unknown, `p` for
/// protected and `d` for being deleted. A capital has the `delete-machine` annotation.
pub(crate) fn machines(prefix: &str, letters: &str) -> Vec<Arc<Machine>> {
    let mut machines = Vec::new();
    for (index, letter) in letters.chars().enumerate() {
        let state = match letter.to_ascii_lowercase() {
            'a' => ready("True"),
            'p' => merged(ready("True"), annotated("cluster.k8s.io/protect", "")),
            'u' => ready("False"),
            '?' => ready("Unknown"),
            'f' => json!({"status": {"failureReason": "CreateError"}}),
            _ => deleted(),
        };
        let mark = letter.is_uppercase().then_some("yes");
        let metadata = json!({
            "labels": {"pool": "a"},
            "annotations": {"cluster.k8s.io/delete-machine": mark},
            "creationTimestamp": at(100 - index as i64),
        });
        let fields = merged(state, json!({"metadata": metadata}));
        machines.push(Arc::new(object(&format!("{prefix}{index}"), fields)));
    }
    machines
}

fn ready(status: &str) -> Value {
    json!({"status": {"conditions": [condition("Ready", status, "", 0)]}})
}
