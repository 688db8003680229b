//! Limits who may connect to the managers.
//!
//! Egress stays open, because users decide which other clusters a manager connects to.

use crate::{
    Operator,
    manifests::metadata::{namespaced_object, pod_labels},
};
use serde_json::{Value, json};

pub(super) fn objects(operator: &Operator, namespace: &str, setting: &Value) -> Vec<Value> {
    // These ports are open to all. No selector can name the API server, which may not even be in
    // the cluster's network.
    let mut ingress = vec![json!({"ports": [port("webhook"), port("probes")]})];
    // A rule with no peers would admit everyone, so then there is no rule for the metrics.
    if let Some(peers) = setting["metricsFrom"].as_array()
        && !peers.is_empty()
    {
        ingress.push(json!({"ports": [port("metrics")], "from": peers}));
    }

    let spec = json!({
        "podSelector": {"matchLabels": pod_labels(operator)},
        "policyTypes": ["Ingress"],
        "ingress": ingress,
    });
    vec![namespaced_object(
        "networking.k8s.io/v1",
        "NetworkPolicy",
        &operator.manager_name(),
        namespace,
        spec,
    )]
}

fn port(name: &str) -> Value {
    json!({"port": name, "protocol": "TCP"})
}
