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

pub(crate) fn merged(mut base: Value, patch: Value) -> Value {
    json_patch::merge(&mut base, &patch);
    base
}

/// An object whose UID is its name.
pub(crate) fn object<K: DeserializeOwned>(name: &str, fields: Value) -> K {
    let metadata = json!({"name": name, "namespace": "ns", "uid": name, "generation": 1, "creationTimestamp": at(0)});
    serde_json::from_value(merged(json!({"metadata": metadata, "spec": {}}), fields)).unwrap()
}

/// The fields of a set or a deployment that selects `pool: a`.
pub(crate) fn pool(replicas: i32, version: &str) -> Value {
    let template = json!({"metadata": {"labels": {"pool": "a"}}, "spec": {"version": version}});
    json!({"spec": {"replicas": replicas, "selector": {"matchLabels": {"pool": "a"}}, "template": template}})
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

/// A pool's Machines, one per letter: available, unready, failed, unknown (`?`), protected or being deleted.
///
/// A capital is marked.
pub(crate) fn machines(prefix: &str, letters: &str) -> Vec<Arc<Machine>> {
    let machine = |(index, letter): (usize, char)| {
        let ready = |status| json!({"status": {"conditions": [condition("Ready", status, "", 0)]}});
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
        Arc::new(object(
            &format!("{prefix}{index}"),
            merged(state, json!({"metadata": metadata})),
        ))
    };
    letters.chars().enumerate().map(machine).collect()
}
