//! A small fleet for the simulated provider, with one object of each kind at each version.

use crate::{kinds, policy::Policy, well_known::label};
use serde_json::{Value, json};
use slipway_core::kustomization;
use std::collections::BTreeMap;

const KUBERNETES_VERSION: &str = "1.34.3";

/// The samples as a kustomize tree, by relative path. The two versions use different names, so both
/// can be applied.
pub fn files() -> BTreeMap<String, Value> {
    let mut files = BTreeMap::new();
    for (version, cluster) in [("v1beta1", "demo"), ("v1alpha1", "legacy")] {
        let mut names = Vec::new();
        for kind in kinds::all(&Policy::default()) {
            // Each sample is written once and then converted, so that the versions cannot differ.
            // The conversion fails for a kind that lacks this version.
            if let Some(sample) = sample(kind.name(), cluster)
                && let Ok(converted) = kind.convert(&sample, version)
            {
                let name = format!("{}.yaml", kind.name().to_lowercase());
                files.insert(format!("{version}/{name}"), converted);
                names.push(name);
            }
        }
        files.insert(
            format!("{version}/kustomization.yaml"),
            kustomization(&names),
        );
    }
    files.insert(
        "kustomization.yaml".to_owned(),
        kustomization(&["v1alpha1", "v1beta1"]),
    );
    files
}

/// The v1beta1 sample of `kind` in the Cluster `cluster`, if that kind has a sample.
fn sample(kind: &str, cluster: &str) -> Option<Value> {
    let config = json!({"kind": "SimulatedMachine", "bootSeconds": 2});
    let class = format!("{cluster}-small");
    let workers = format!("{cluster}-workers");

    let (name, spec) = match kind {
        "Cluster" => (cluster.to_owned(), cluster_spec()),
        "MachineClass" => (class, json!({"config": config})),
        "Machine" => {
            let spec = json!({
                "version": KUBERNETES_VERSION,
                "controlPlaneVersion": KUBERNETES_VERSION,
                "provider": {"config": config},
            });
            (format!("{cluster}-control-plane"), spec)
        }
        "MachineSet" => {
            let name = format!("{cluster}-batch");
            let spec = pool_spec(&name, 1, json!({"classRef": {"name": class}}));
            (name, spec)
        }
        "MachineDeployment" => {
            let spec = pool_spec(&workers, 3, json!({"config": config}));
            (workers, spec)
        }
        "MachineHealthCheck" => {
            let spec = json!({"selector": {"matchLabels": {"pool": workers}}});
            (workers, spec)
        }
        _ => return None,
    };

    Some(json!({
        "apiVersion": "cluster.k8s.io/v1beta1",
        "kind": kind,
        "metadata": {"name": name, "labels": {label::CLUSTER_NAME: cluster}},
        "spec": spec,
    }))
}

fn cluster_spec() -> Value {
    json!({
        "clusterNetwork": {
            "pods": {"cidrBlocks": ["192.168.0.0/16"]},
            "services": {"cidrBlocks": ["10.96.0.0/12"]},
            "serviceDomain": "cluster.local",
        },
        "provider": {"config": {"kind": "SimulatedCluster"}},
    })
}

/// The template sets no kubelet version, since no one version fits every cluster.
fn pool_spec(name: &str, replicas: i32, provider: Value) -> Value {
    let labels = json!({"pool": name});
    json!({
        "replicas": replicas,
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": {"provider": provider}},
    })
}
