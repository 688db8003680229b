//! Limits who may call the managers. Where they may call is left open, since tenants name their own clusters.

use super::object;
use crate::{Operator, manifests::workload::pod_labels};
use serde_json::{Value, json};

pub(super) fn objects(operator: &Operator, namespace: &str, setting: &Value) -> Vec<Value> {
    let port = |name: &str| json!({"port": name, "protocol": "TCP"});
    // No selector can name the API server, which may not even be in the cluster's network.
    let mut ingress = vec![json!({"ports": [port("webhook"), port("probes")]})];
    // A rule with no peers would admit everyone.
    if let Some(peers) = setting["metricsFrom"]
        .as_array()
        .filter(|peers| !peers.is_empty())
    {
        ingress.push(json!({"ports": [port("metrics")], "from": peers}));
    }
    let spec = json!({"podSelector": {"matchLabels": pod_labels(operator)}, "policyTypes": ["Ingress"], "ingress": ingress});
    vec![object(
        "networking.k8s.io/v1",
        "NetworkPolicy",
        &operator.manager_name(),
        namespace,
        spec,
    )]
}
