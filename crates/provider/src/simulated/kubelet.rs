//! Does a kubelet's work for each simulated Node: sends heartbeats, and removes deleted Pods.

use super::names::{ID_PREFIX, POWERED_OFF};
use crate::{Node, Workload};
use futures::StreamExt;
use jiff::Timestamp;
use k8s_openapi::{
    api::{coordination::v1::Lease, core::v1 as core},
    apimachinery::pkg::apis::meta::v1::{MicroTime, Time},
};
use kube::{
    Api, Resource, ResourceExt,
    api::{DeleteParams, ObjectMeta, Patch, PatchParams, Preconditions},
    runtime::{WatchStreamExt, watcher},
};
use serde::Deserialize;
use serde_json::json;
use slipway_api::v1beta1::NodeCondition;
use slipway_operator::{Index, Key, describe};
use std::{collections::HashMap, pin::pin, time::Duration};
use tokio::time::{MissedTickBehavior, interval};
use tracing::warn;

const HEARTBEAT_PERIOD: Duration = Duration::from_secs(10);
const RETRY_PERIOD: Duration = Duration::from_secs(1);
const NOT_READY_TAINT: &str = "node.kubernetes.io/not-ready";
const FIELD_MANAGER: &str = "simulated-kubelet";

/// The part of a Pod that is decoded. It is small, because the watch sees every Pod of the cluster.
#[derive(Resource, Clone, Debug, Deserialize)]
#[resource(inherit = core::Pod)]
struct Pod {
    metadata: ObjectMeta,
    spec: PodSpec,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PodSpec {
    node_name: String,
}

pub(super) async fn run(workload: Workload) {
    tokio::join!(send_heartbeats(&workload), remove_deleted_pods(&workload));
}

pub(super) fn ready_condition(is_ready: bool) -> NodeCondition {
    let (status, reason) = if is_ready {
        ("True", "KubeletReady")
    } else {
        ("False", "KubeletNotReady")
    };
    let mut condition = NodeCondition::default();
    condition.type_ = "Ready".into();
    condition.status = status.into();
    condition.reason = Some(reason.into());
    condition.last_transition_time = Some(Time(Timestamp::now()));
    condition
}

fn is_running(node: &Node) -> bool {
    node.provider_id()
        .is_some_and(|id| id.starts_with(ID_PREFIX))
        && !node.annotations().contains_key(POWERED_OFF)
}

/// Files the Nodes that need heartbeats under the empty string.
///
/// Heartbeats matter only to the node lifecycle controller. If that is running, it removes the
/// taint that every Node is created with. So a bare control plane is spared these writes.
const MONITORED: Index<Node> = Index::new("simulated-and-monitored", |node| {
    let has_initial_taint = node
        .spec
        .taints
        .iter()
        .any(|taint| taint.key == NOT_READY_TAINT);
    if is_running(node) && !has_initial_taint {
        vec![String::new()]
    } else {
        Vec::new()
    }
});

async fn send_heartbeats(workload: &Workload) {
    let mut ticks = interval(HEARTBEAT_PERIOD);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        ticks.tick().await;
        let nodes = workload.nodes();
        for node in nodes.each(nodes.find_keys(&MONITORED, "")) {
            if let Err(error) = heartbeat(workload, &node).await {
                warn!(
                    node = node.name_any(),
                    error = describe(&error),
                    "a simulated Node could not send its heartbeat"
                );
            }
        }
    }
}

async fn heartbeat(workload: &Workload, node: &Node) -> kube::Result<()> {
    let name = node.name_any();
    let params = PatchParams::apply(FIELD_MANAGER);
    let owners: Vec<_> = node.owner_ref(&()).into_iter().collect();
    let lease = json!({
        "apiVersion": "coordination.k8s.io/v1",
        "kind": "Lease",
        "metadata": {"name": name, "ownerReferences": owners},
        "spec": {
            "holderIdentity": name,
            "leaseDurationSeconds": 40,
            "renewTime": MicroTime(Timestamp::now()),
        },
    });
    let leases = Api::<Lease>::namespaced(workload.client().clone(), "kube-node-lease");
    leases.patch(&name, &params, &Patch::Apply(lease)).await?;

    // The node lifecycle controller sets this reason when heartbeats stop, as they do while the
    // manager is down. Any other unready state was set on purpose by someone, so it stays.
    let reason = node
        .condition("Ready")
        .and_then(|ready| ready.reason.as_deref());
    if reason == Some("NodeStatusUnknown") {
        let ready = Patch::Merge(json!({"status": {"conditions": [ready_condition(true)]}}));
        Api::<Node>::all(workload.client().clone())
            .patch_status(&name, &params, &ready)
            .await?;
    }
    Ok(())
}

/// Ends the grace period of each Pod that is deleted from a simulated Node.
async fn remove_deleted_pods(workload: &Workload) {
    let api = Api::<Pod>::all(workload.client().clone());
    let config = watcher::Config::default().fields("spec.nodeName!=");
    let mut pods = pin!(watcher(api, config).default_backoff().applied_objects());

    let mut stopping = HashMap::new();
    let mut retries = interval(RETRY_PERIOD);
    loop {
        tokio::select! {
            Some(Ok(pod)) = pods.next() => {
                if pod.metadata.deletion_grace_period_seconds.is_some_and(|seconds| seconds > 0) {
                    stopping.insert(Key::of(&pod), pod);
                }
            }
            _ = retries.tick() => {}
        }

        for (key, pod) in std::mem::take(&mut stopping) {
            let node = workload.nodes().get(&Key::new("", &pod.spec.node_name));
            let Some(node) = node.filter(|node| is_running(node)) else {
                continue;
            };
            // A Node that is not ready stands for a dead server, whose Pods never stop.
            let is_removed = node.is_ready() && remove_pod(workload, &key, pod.uid()).await;
            if !is_removed {
                stopping.insert(key, pod);
            }
        }
    }
}

/// Deletes the Pod with this UID at once. Returns whether it is gone.
async fn remove_pod(workload: &Workload, pod: &Key, uid: Option<String>) -> bool {
    let pods = Api::<Pod>::namespaced(workload.client().clone(), pod.namespace());
    let same_pod = Preconditions {
        uid,
        resource_version: None,
    };
    let params = DeleteParams::default()
        .grace_period(0)
        .preconditions(same_pod);
    match pods.delete(pod.name(), &params).await {
        Ok(_) => true,
        Err(kube::Error::Api(status)) => status.is_not_found() || status.is_conflict(),
        Err(_) => false,
    }
}
