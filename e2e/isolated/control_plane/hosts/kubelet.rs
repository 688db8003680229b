//! A host's kubelet, and what the node and garbage controllers would do about its objects.
//!
//! It runs etcd as its manifest says, registers the Node, and keeps a mirror Pod for each manifest.

use super::{
    Host, Rack,
    client::Client,
    etcd,
    manifests::{self, API_COMPONENTS},
};
use crate::harness::*;
use anyhow::Result;
use slipway_testenv::Process;
use std::{collections::BTreeMap, process::Command, sync::Arc, time::Duration};

const TICK: Duration = Duration::from_millis(200);
const RESTART_PAUSE: Duration = Duration::from_secs(3);
const COLLECTION_PERIOD: Duration = Duration::from_secs(2);
pub const PODS: &str = "/api/v1/namespaces/kube-system/pods";
pub const NODES: &str = "/api/v1/nodes";

pub async fn run(rack: Arc<Rack>, host: Arc<Host>) {
    // The reports wait for the API server, and that may be waiting for this host's etcd.
    tokio::join!(
        keep_etcd_running(&rack, &host),
        keep_reporting(&rack, &host)
    );
}

async fn keep_etcd_running(rack: &Rack, host: &Host) {
    loop {
        tokio::time::sleep(TICK).await;
        let manifest = host.read(&manifests::path("etcd"));
        if manifest.is_empty() || host.state().is_off {
            continue;
        }
        if manifest != host.state().etcd_manifest {
            host.stop_etcd();
            start_etcd(rack, host, &manifest);
            host.state().etcd_manifest = manifest;
        } else if has_etcd_exited(host) {
            // One that fails as it starts is tried again. One that was removed stays down.
            let was_removed = host.state().does_etcd_answer;
            host.stop_etcd();
            if was_removed {
                host.state().etcd_manifest = manifest;
            } else {
                tokio::time::sleep(RESTART_PAUSE).await;
            }
        } else if is_etcd_starting(host) && etcd::status(host).await.is_ok() {
            let mut state = host.state();
            state.does_etcd_answer = state.etcd.is_some();
        }
    }
}

fn start_etcd(rack: &Rack, host: &Host, manifest: &str) {
    let mut command = Command::new(rack.program("etcd"));
    command.args(manifests::flags(manifest).unwrap());
    // etcd takes settings from its environment too, and those were meant for some other etcd.
    command.env_clear();
    command.envs([("ETCD_UNSUPPORTED_ARCH", "arm64"), ("GOGC", "400")]);
    let process = Process::spawn(command, &host.file("var/log/etcd.log")).unwrap();
    host.state().etcd = Some(process);
}

fn has_etcd_exited(host: &Host) -> bool {
    let mut state = host.state();
    let etcd = state.etcd.as_mut();
    etcd.is_some_and(|etcd| etcd.try_wait().unwrap().is_some())
}

fn is_etcd_starting(host: &Host) -> bool {
    let state = host.state();
    state.etcd.is_some() && !state.does_etcd_answer
}

/// What the API server has been told of one Node.
#[derive(Default)]
struct Reported {
    registration: Value,
    is_registered: bool,
    node_status: Value,
    manifests: BTreeMap<&'static str, String>,
    readiness: BTreeMap<&'static str, bool>,
}

async fn keep_reporting(rack: &Rack, host: &Host) {
    let mut reported = Reported::default();
    loop {
        tokio::time::sleep(TICK).await;
        let registration = host.state().registration.clone();
        let (Some(registration), Some(client)) = (registration, rack.client()) else {
            reported = Reported::default();
            continue;
        };
        if registration != reported.registration {
            reported = Reported {
                registration,
                ..Reported::default()
            };
        }
        // What fails is tried again at the next tick.
        if report_node(&client, host, &mut reported).await.is_ok() {
            report_pods(&client, host, &mut reported).await.ok();
        }
    }
}

async fn report_node(client: &Client, host: &Host, reported: &mut Reported) -> Result<()> {
    let name = text(&reported.registration["name"]);
    let ready = if host.state().is_off {
        "Unknown"
    } else {
        "True"
    };
    let status = json!({
        "addresses": [{"type": "InternalIP", "address": host.address}],
        "conditions": [{"type": "Ready", "status": ready}],
        "nodeInfo": {"kubeletVersion": format!("v{}", host.state().kubelet_version)},
    });
    if status == reported.node_status {
        return Ok(());
    }

    let mut dated = status.clone();
    dated["conditions"][0]["lastTransitionTime"] = now();
    if reported.is_registered {
        let url = format!("{NODES}/{name}/status");
        client.patch(&url, &json!({"status": dated})).await?;
    } else {
        let node = node(&reported.registration, dated);
        client.create(NODES, &node).await?;
    }
    reported.is_registered = true;
    reported.node_status = status;
    Ok(())
}

fn node(registration: &Value, status: Value) -> Value {
    let arguments = items(&registration["kubeletExtraArgs"]);
    let argument = |name: &str| {
        let found = arguments.iter().find(|argument| argument["name"] == name);
        found.map_or("", |argument| text(&argument["value"]))
    };
    let labels: Value = argument("node-labels")
        .split(',')
        .filter_map(|label| label.split_once('='))
        .collect();
    json!({
        "metadata": {"name": registration["name"], "labels": labels},
        "spec": {"providerID": argument("provider-id"), "taints": registration["taints"]},
        "status": status,
    })
}

async fn report_pods(client: &Client, host: &Host, reported: &mut Reported) -> Result<()> {
    let node = text(&reported.registration["name"]);
    for component in API_COMPONENTS.into_iter().chain(["etcd"]) {
        let manifest = host.read(&manifests::path(component));
        if manifest.is_empty() {
            continue;
        }
        let url = format!("{PODS}/{component}-{node}");
        if reported.manifests.get(component) != Some(&manifest) {
            reported.readiness.remove(component);
            client.delete(&url).await?;
            client.create(PODS, &mirror_pod(&manifest, node)?).await?;
            reported.manifests.insert(component, manifest);
        }

        let is_ready = {
            let state = host.state();
            state.does_etcd_answer && state.looks_ready
        };
        if reported.readiness.get(component) != Some(&is_ready) {
            let ready = if is_ready { "True" } else { "False" };
            let condition = json!({"type": "Ready", "status": ready, "lastTransitionTime": now()});
            let patch = json!({"status": {"phase": "Running", "conditions": [condition]}});
            client.patch(&format!("{url}/status"), &patch).await?;
            reported.readiness.insert(component, is_ready);
        }
    }
    Ok(())
}

fn mirror_pod(manifest: &str, node: &str) -> Result<Value> {
    let pod = manifests::parse_one(manifest)?;
    let hash = &slipway_provider::bootstrap::sha256(manifest.as_bytes())[..32];
    let changes = json!({
        "metadata": {
            "name": format!("{}-{node}", name(&pod)),
            "annotations": {
                "kubernetes.io/config.hash": hash,
                "kubernetes.io/config.mirror": hash,
                "kubernetes.io/config.source": "file",
            },
        },
        "spec": {"nodeName": node},
    });
    Ok(merged(pod, changes))
}

fn now() -> Value {
    json!(format!("{:.0}", jiff::Timestamp::now()))
}

/// Deletes the Pods in kube-system whose Node is gone.
pub async fn collect_orphaned_pods(rack: Arc<Rack>) {
    loop {
        tokio::time::sleep(COLLECTION_PERIOD).await;
        if let Some(client) = rack.client() {
            collect_once(&client).await.ok();
        }
    }
}

async fn collect_once(client: &Client) -> Result<()> {
    let nodes = names(items(&client.get(NODES).await?["items"]));
    let mut selector = "spec.nodeName!=".to_owned();
    for node in nodes {
        selector += &format!(",spec.nodeName!={node}");
    }
    let url = format!("{PODS}?fieldSelector={selector}");
    for pod in items(&client.get(&url).await?["items"]) {
        // The Node may have registered since the list.
        let node = format!("{NODES}/{}", text(&pod["spec"]["nodeName"]));
        if client.is_gone(&node).await {
            client.delete(&format!("{PODS}/{}", name(pod))).await?;
        }
    }
    Ok(())
}
