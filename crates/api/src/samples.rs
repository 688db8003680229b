//! A small fleet for the simulated provider, with one object of each kind at each version.

use crate::{Policy, kinds};
use serde_json::{Value, json};
use slipway_core::kustomization;
use std::collections::BTreeMap;

/// The samples as a kustomize tree, by relative path. The two versions use different names, so both can be applied.
pub fn files() -> BTreeMap<String, Value> {
    let mut files = BTreeMap::new();
    for (version, cluster) in [("v1beta1", "demo"), ("v1alpha1", "legacy")] {
        let mut names = Vec::new();
        for kind in kinds::all(&Policy::default()) {
            // Written once, at the stored version, so that the two cannot differ.
            let Some(Ok(sample)) =
                sample(kind.name(), cluster).map(|sample| kind.convert(&sample, version))
            else {
                continue;
            };
            let name = format!("{}.yaml", kind.name().to_lowercase());
            files.insert(format!("{version}/{name}"), sample);
            names.push(name);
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

fn sample(kind: &str, cluster: &str) -> Option<Value> {
    let version = "1.34.3";
    let config = json!({"kind": "SimulatedMachine", "bootSeconds": 2});
    let pool = |name: &str, replicas: i32, provider: Value| {
        let labels = json!({"pool": format!("{cluster}-{name}")});
        // It has no version, since no one version fits every cluster.
        let template = json!({"metadata": {"labels": labels}, "spec": {"provider": provider}});
        json!({"replicas": replicas, "selector": {"matchLabels": labels}, "template": template})
    };
    let network = json!({
        "pods": {"cidrBlocks": ["192.168.0.0/16"]},
        "services": {"cidrBlocks": ["10.96.0.0/12"]},
        "serviceDomain": "cluster.local",
    });
    let (suffix, spec) = match kind {
        "Cluster" => (
            "",
            json!({"clusterNetwork": network, "provider": {"config": {"kind": "SimulatedCluster"}}}),
        ),
        "MachineClass" => ("-small", json!({"config": config})),
        "Machine" => (
            "-control-plane",
            json!({"version": version, "controlPlaneVersion": version, "provider": {"config": config}}),
        ),
        "MachineSet" => (
            "-batch",
            pool(
                "batch",
                1,
                json!({"classRef": {"name": format!("{cluster}-small")}}),
            ),
        ),
        "MachineDeployment" => ("-workers", pool("workers", 3, json!({"config": config}))),
        "MachineHealthCheck" => (
            "-workers",
            json!({"selector": {"matchLabels": {"pool": format!("{cluster}-workers")}}}),
        ),
        _ => return None,
    };
    let metadata = json!({"name": format!("{cluster}{suffix}"), "labels": {crate::well_known::label::CLUSTER_NAME: cluster}});
    Some(
        json!({"apiVersion": "cluster.k8s.io/v1beta1", "kind": kind, "metadata": metadata, "spec": spec}),
    )
}
