//! Slipway among the tools of a platform: proxies, Helm, kustomize, Prometheus and other
//! controllers.

mod connections;
mod gitops;
mod monitoring;
mod reinstalls;
mod settings;
mod sharing;
mod skew;

use crate::harness::*;
use std::{fs, path::Path, process::Command};

/// A Helm command that keeps its own files in `home`.
fn helm(home: &Path, args: &[&str]) -> Command {
    let mut helm = tool("helm", args);
    helm.env("HOME", home)
        .env("KUBECONFIG", "/nonexistent/kubeconfig");
    helm
}

fn helm_on(site: &Site, args: &[&str]) -> Command {
    let mut helm = helm(site.control_plane.dir(), args);
    helm.env("KUBECONFIG", site.control_plane.kubeconfig());
    helm
}

/// Writes a file under `folder`, and returns its path.
fn write(folder: &Path, name: &str, content: impl ToString) -> String {
    let path = folder.join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&path, content.to_string()).unwrap();
    path.display().to_string()
}

fn parse(yaml: &str) -> Vec<Value> {
    let input = slipway_apply::manifest::parse("output", yaml.as_bytes());
    assert!(input.errors.is_empty(), "{:?}", input.errors);
    input
        .manifests
        .into_iter()
        .map(|manifest| manifest.object)
        .collect()
}

fn named(kind: Kind, name: &str, fields: Value) -> Value {
    merged(
        json!({"apiVersion": kind.api_version, "kind": kind.name, "metadata": {"name": name}}),
        fields,
    )
}

/// Creates the Cluster `name` with the label `addons: yes`, and with this kubeconfig.
async fn add_cluster(space: &Space<'_>, name: &str, kubeconfig: impl ToString) {
    let secret = named(
        SECRET,
        &format!("{name}-kubeconfig"),
        json!({"stringData": {"value": kubeconfig.to_string()}}),
    );
    space.create(SECRET, &secret).await.ok();
    space
        .create(
            CLUSTER,
            &merged(
                cluster(name),
                json!({"metadata": {"labels": {"addons": "yes"}}}),
            ),
        )
        .await
        .ok();
}

fn kubeconfig_of(site: &Site) -> Value {
    serde_json::from_str(&fs::read_to_string(site.control_plane.kubeconfig()).unwrap()).unwrap()
}

/// An add-on for the Clusters that `add_cluster` creates. Its source is the ConfigMap of the same
/// name.
fn addon(name: &str) -> Value {
    let entries = json!([{"kind": "ConfigMap", "name": name}]);
    object(
        ADDON,
        name,
        json!({
            "clusterSelector": {"matchLabels": {"addons": "yes"}},
            "entries": entries,
            "resyncSeconds": 5,
        }),
    )
}

async fn publish(space: &Space<'_>, name: &str, objects: &[Value]) {
    let text: String = objects.iter().map(Value::to_string).collect();
    space
        .kubectl_apply(named(CONFIG_MAP, name, json!({"data": {"all.json": text}})))
        .await
        .ok();
}
