//! What a kubelet would do for each simulated Node: report in, and finish the Pods that are told to stop.

use super::machine::{ID_PREFIX, POWERED_OFF};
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

/// Every Pod of the cluster passes through the watch, so no more of it is decoded than this.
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
    tokio::join!(report_in(&workload), finish_pods(&workload));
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

/// Heartbeats matter only to the node lifecycle controller. It shows itself by lifting the taint that every Node is
/// created with, so a bare control plane is spared these writes.
const MONITORED: Index<Node> = Index::new("simulated-and-monitored", |node| {
    let is_monitored = !node
        .spec
        .taints
        .iter()
        .any(|taint| taint.key == NOT_READY_TAINT);
    Vec::from_iter((is_running(node) && is_monitored).then(String::new))
});

async fn report_in(workload: &Workload) {
    let mut ticks = interval(HEARTBEAT_PERIOD);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        ticks.tick().await;
        for node in workload
            .nodes()
            .each(workload.nodes().find_keys(&MONITORED, ""))
        {
            if let Err(error) = heartbeat(workload, &node).await {
                warn!(
                    node = node.name_any(),
                    error = describe(&error),
                    "a simulated Node could not report in"
                );
            }
        }
    }
}

async fn heartbeat(workload: &Workload, node: &Node) -> kube::Result<()> {
    let name = node.name_any();
    let params = PatchParams::apply(FIELD_MANAGER);
    let lease = json!({
        "apiVersion": "coordination.k8s.io/v1",
        "kind": "Lease",
        "metadata": {"name": name, "ownerReferences": Vec::from_iter(node.owner_ref(&()))},
        "spec": {"holderIdentity": name, "leaseDurationSeconds": 40, "renewTime": MicroTime(Timestamp::now())},
    });
    let leases = Api::<Lease>::namespaced(workload.client().clone(), "kube-node-lease");
    leases.patch(&name, &params, &Patch::Apply(lease)).await?;
    // That controller sets this while the manager is down. Any other state is someone's experiment, and stays.
    if node
        .condition("Ready")
        .is_some_and(|ready| ready.reason.as_deref() == Some("NodeStatusUnknown"))
    {
        let ready = Patch::Merge(json!({"status": {"conditions": [ready_condition(true)]}}));
        Api::<Node>::all(workload.client().clone())
            .patch_status(&name, &params, &ready)
            .await?;
    }
    Ok(())
}

async fn finish_pods(workload: &Workload) {
    let config = watcher::Config::default().fields("spec.nodeName!=");
    let mut pods = pin!(
        watcher(Api::<Pod>::all(workload.client().clone()), config)
            .default_backoff()
            .applied_objects()
    );
    let mut stopping = HashMap::new();
    let mut retries = interval(RETRY_PERIOD);
    loop {
        tokio::select! {
            Some(Ok(pod)) = pods.next() => {
                if pod.metadata.deletion_grace_period_seconds.is_some_and(|seconds| seconds > 0) {
                    stopping.insert(Key::of(&pod), (pod.uid(), Key::new("", &pod.spec.node_name)));
                }
            }
            _ = retries.tick() => {}
        }
        for (pod, (uid, node)) in std::mem::take(&mut stopping) {
            let Some(host) = workload.nodes().get(&node).filter(|node| is_running(node)) else {
                continue;
            };
            // A Node that is not ready stands for a dead one, whose Pods never finish.
            if !host.is_ready() || !remove_pod(workload, &pod, uid.clone()).await {
                stopping.insert(pod, (uid, node));
            }
        }
    }
}

/// Returns whether that Pod is dealt with.
async fn remove_pod(workload: &Workload, pod: &Key, uid: Option<String>) -> bool {
    let params = DeleteParams::default()
        .grace_period(0)
        .preconditions(Preconditions {
            uid,
            resource_version: None,
        });
    match Api::<Pod>::namespaced(workload.client().clone(), pod.namespace())
        .delete(pod.name(), &params)
        .await
    {
        Err(kube::Error::Api(status)) => status.is_not_found() || status.is_conflict(),
        result => result.is_ok(),
    }
}
