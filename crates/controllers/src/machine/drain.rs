//! One pass of a drain: evict what may go, and report what is left. It never waits.

use super::pod::Pod;
use crate::{
    deadline::plus_seconds,
    metadata::namespace_of,
    origin::created,
    ownership::controller_of,
    report::{Wait, listed},
};
use futures::{StreamExt, stream};
use jiff::Timestamp;
use kube::{Api, Client, ResourceExt, api::PostParams};
use serde::de::IgnoredAny;
use serde_json::json;
use slipway_api::well_known::label;
use slipway_operator::{Key, Next};
use slipway_provider::Node;
use std::{sync::Arc, time::Duration};

pub(super) const BLOCKED_RETRY: Duration = Duration::from_secs(5);
const LEAVING_RETRY: Duration = Duration::from_secs(1);
const CONCURRENT_EVICTIONS: usize = 8;
const MIRROR_ANNOTATION: &str = "kubernetes.io/config.mirror";
/// How long after the cordon a scheduler that has not seen it yet may still bind an ordinary Pod.
const CORDON_DELAY_SECONDS: i32 = 10;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Fate {
    Stays,
    Leaving,
    ToEvict,
    /// It came in spite of the cordon, as its successor would. The drain waits only for its disruption budget.
    CameBack,
}

pub(super) fn fate(pod: &Pod, is_node_ready: bool, drain_began: Timestamp, now: Timestamp) -> Fate {
    let is_daemon = controller_of(pod).is_some_and(|owner| owner.kind == "DaemonSet");
    let wish = [label::DRAIN, label::CLUSTER_API_DRAIN]
        .iter()
        .find_map(|key| pod.labels().get(*key));
    let wish = wish.map(String::as_str);
    // Evicting these is of no use: they would come straight back, or they run nothing.
    if is_daemon
        || pod.has_ended()
        || pod.annotations().contains_key(MIRROR_ANNOTATION)
        || wish == Some("skip")
    {
        return Fate::Stays;
    }
    let came_back = if pod.tolerates_cordon() {
        created(pod) > drain_began
    } else {
        // Its controller names the Node, and so goes past the scheduler.
        controller_of(pod).is_some()
            && created(pod) > plus_seconds(drain_began, CORDON_DELAY_SECONDS)
    };
    match &pod.metadata.deletion_timestamp {
        // Its grace period is over, and no kubelet is there to confirm that it stopped.
        Some(deadline) if !is_node_ready && deadline.0 <= now => Fate::Stays,
        Some(_) => Fate::Leaving,
        None if came_back => Fate::CameBack,
        None if wish == Some("wait-completed") && is_node_ready => Fate::Leaving,
        None => Fate::ToEvict,
    }
}

/// `None` once no Pod is left to wait for.
pub(super) async fn evict_pods(
    client: &Client,
    nodes: &[Arc<Node>],
    began: Timestamp,
) -> kube::Result<Option<Wait>> {
    let mut leaving = Vec::new();
    let mut evictable = Vec::new();
    let mut came_back = Vec::new();
    for node in nodes {
        for pod in Pod::all_on(node, client).await? {
            match fate(&pod, node.is_ready(), began, Timestamp::now()) {
                Fate::Stays => {}
                Fate::Leaving => leaving.push(Key::of(&pod)),
                Fate::ToEvict => evictable.push(pod),
                Fate::CameBack => came_back.push(pod),
            }
        }
    }
    let Evictions {
        evicted,
        mut blocked,
    } = evict_all(client, &evictable, false).await?;
    leaving.extend(evicted);
    // A dry run asks a budget about one Pod alone. So several are evicted in earnest, once nothing else is left.
    let dry_run = came_back.len() == 1 || !leaving.is_empty() || !blocked.is_empty();
    blocked.extend(evict_all(client, &came_back, dry_run).await?.blocked);
    leaving.sort();
    let stopping = format!("waiting for Pods to stop: {}", listed(&leaving));
    Ok(match (blocked.is_empty(), leaving.is_empty()) {
        (true, true) => None,
        (true, false) => Some(Wait::new("Draining", stopping).until(Next::after(LEAVING_RETRY))),
        (false, are_all_blocked) => {
            let others = if are_all_blocked {
                String::new()
            } else {
                format!("; {stopping}")
            };
            let message = format!("cannot evict Pods: {}{others}", listed(&blocked));
            Some(Wait::new("DrainBlocked", message).until(Next::after(BLOCKED_RETRY)))
        }
    })
}

#[derive(Default)]
struct Evictions {
    evicted: Vec<Key>,
    /// Each names a Pod, and why it may not be evicted.
    blocked: Vec<String>,
}

async fn evict_all(client: &Client, pods: &[Pod], dry_run: bool) -> kube::Result<Evictions> {
    let version = if pods.is_empty() {
        String::new()
    } else {
        eviction_version(client).await?
    };
    let requests: Vec<_> = pods
        .iter()
        .map(|pod| evict(client, &version, pod, dry_run))
        .collect();
    let results: Vec<_> = stream::iter(requests)
        .buffered(CONCURRENT_EVICTIONS)
        .collect()
        .await;
    let mut evictions = Evictions::default();
    for (pod, result) in pods.iter().map(Key::of).zip(results) {
        match result {
            Ok(()) => evictions.evicted.push(pod),
            Err(kube::Error::Api(status)) if status.is_not_found() || status.is_conflict() => {
                evictions.evicted.push(pod)
            }
            Err(kube::Error::Api(status)) => {
                // For a disruption budget, the cause is what names it.
                let cause = status
                    .details
                    .as_ref()
                    .and_then(|details| details.causes.first());
                evictions.blocked.push(format!(
                    "{pod} ({})",
                    cause.map_or(&status.message, |cause| &cause.message)
                ));
            }
            Err(error) => return Err(error),
        }
    }
    Ok(evictions)
}

/// The `apiVersion` of an Eviction. It is asked each time, since the cluster may be upgraded while we run.
async fn eviction_version(client: &Client) -> kube::Result<String> {
    let resources = client.list_core_api_resources("v1").await?.resources;
    let offered = resources
        .into_iter()
        .find(|it| it.name == "pods/eviction")
        .and_then(|it| it.version);
    Ok(format!("policy/{}", offered.as_deref().unwrap_or("v1")))
}

/// The UID keeps a Pod that has since been recreated elsewhere under the same name from being evicted too.
async fn evict(client: &Client, api_version: &str, pod: &Pod, dry_run: bool) -> kube::Result<()> {
    let eviction = json!({
        "apiVersion": api_version,
        "kind": "Eviction",
        "metadata": {"name": pod.name_any()},
        "deleteOptions": {"preconditions": {"uid": pod.uid()}},
    });
    let pods = Api::<Pod>::namespaced(client.clone(), namespace_of(pod));
    let params = PostParams {
        dry_run,
        ..PostParams::default()
    };
    pods.create_subresource::<_, IgnoredAny>("eviction", &pod.name_any(), &params, &eviction)
        .await?;
    Ok(())
}
