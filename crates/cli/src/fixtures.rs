//! Small objects for the models' tests.

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

const TIME: &str = "2020-01-01T00:00:00Z";

/// `base`, with `patch` applied as a JSON merge patch.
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
        "creationTimestamp": TIME,
    });
    serde_json::from_value(merged(json!({"metadata": metadata, "spec": {}}), fields)).unwrap()
}

/// The fields of a set or a deployment that selects `pool: a`.
pub(crate) fn pool(replicas: i32, version: &str) -> Value {
    json!({"spec": {
        "replicas": replicas,
        "selector": {"matchLabels": {"pool": "a"}},
        "template": {"metadata": {"labels": {"pool": "a"}}, "spec": {"version": version}},
    }})
}

pub(crate) fn annotated(key: &str, value: &str) -> Value {
    json!({"metadata": {"annotations": {key: value}}})
}

pub(crate) fn controlled_by(uid: &str) -> Value {
    json!({"metadata": {"ownerReferences": [{
        "apiVersion": "cluster.k8s.io/v1beta1",
        "kind": "",
        "name": uid,
        "uid": uid,
        "controller": true,
    }]}})
}

pub(crate) fn deleted() -> Value {
    json!({"metadata": {"deletionTimestamp": TIME}})
}

pub(crate) fn condition(type_: &str, status: &str, reason: &str) -> Value {
    json!({"type": type_, "status": status, "reason": reason, "lastTransitionTime": TIME})
}
