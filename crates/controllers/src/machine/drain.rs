//! One pass of a drain: evicts the Pods that may go, and reports those that are left.
//!
//! A pass never waits for a Pod. The controller repeats it until none is left.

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

/// How soon to try again after an eviction was refused or failed.
pub(super) const BLOCKED_RETRY: Duration = Duration::from_secs(5);
/// How soon to look again while Pods are stopping.
const STOPPING_RETRY: Duration = Duration::from_secs(1);
const CONCURRENT_EVICTIONS: usize = 8;
const MIRROR_ANNOTATION: &str = "kubernetes.io/config.mirror";
/// How long after the cordon a scheduler that has not seen it yet may still bind an ordinary Pod.
const CORDON_DELAY_SECONDS: i32 = 10;

/// What a drain does about one Pod.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum PodAction {
    /// Leave it on the Node.
    Skip,
    /// Wait for it to stop.
    Wait,
    /// Evict it, and wait for it to stop.
    Evict,
    /// Wait only until its disruption budget would let it go. It arrived in spite of the cordon,
    /// and so would any Pod that replaced it.
    CheckBudget,
}

pub(super) fn pod_action(
    pod: &Pod,
    is_node_ready: bool,
    drain_began: Timestamp,
    now: Timestamp,
) -> PodAction {
    let drain_label = [label::DRAIN, label::CLUSTER_API_DRAIN]
        .iter()
        .find_map(|key| pod.labels().get(*key))
        .map(String::as_str);
    let is_daemon = controller_of(pod).is_some_and(|owner| owner.kind == "DaemonSet");
    let is_mirror = pod.annotations().contains_key(MIRROR_ANNOTATION);

    // Daemon and mirror Pods would come straight back, and a Pod that has ended runs nothing.
    if is_daemon || is_mirror || pod.has_ended() || drain_label == Some("skip") {
        return PodAction::Skip;
    }
    match &pod.metadata.deletion_timestamp {
        // Its grace period is over, and no kubelet is there to confirm that it stopped.
        Some(deadline) if !is_node_ready && deadline.0 <= now => PodAction::Skip,
        Some(_) => PodAction::Wait,
        None if has_bypassed_cordon(pod, drain_began) => PodAction::CheckBudget,
        None if drain_label == Some("wait-completed") && is_node_ready => PodAction::Wait,
        None => PodAction::Evict,
    }
}

/// Whether the Pod was put on the Node although that was cordoned.
fn has_bypassed_cordon(pod: &Pod, drain_began: Timestamp) -> bool {
    if pod.tolerates_cordon() {
        return created(pod) > drain_began;
    }
    // No scheduler would have bound it this late, so its controller must have set `spec.nodeName`.
    controller_of(pod).is_some() && created(pod) > plus_seconds(drain_began, CORDON_DELAY_SECONDS)
}

/// Evicts what may go from the Nodes. Returns `None` once no Pod is left to wait for.
pub(crate) async fn evict_pods(
    client: &Client,
    nodes: &[Arc<Node>],
    began: Timestamp,
) -> kube::Result<Option<Wait>> {
    let mut stopping = Vec::new();
    let mut to_evict = Vec::new();
    let mut to_check = Vec::new();
    for node in nodes {
        for pod in Pod::all_on(node, client).await? {
            match pod_action(&pod, node.is_ready(), began, Timestamp::now()) {
                PodAction::Skip => {}
                PodAction::Wait => stopping.push(Key::of(&pod)),
                PodAction::Evict => to_evict.push(pod),
                PodAction::CheckBudget => to_check.push(pod),
            }
        }
    }

    let evictions = evict_all(client, &to_evict, false).await?;
    stopping.extend(evictions.evicted);
    stopping.sort();
    let mut blocked = evictions.blocked;

    // A dry run tells whether a budget allows one Pod to go, but not whether it allows several.
    // So several are really evicted, once nothing else is left to wait for.
    let dry_run = to_check.len() == 1 || !stopping.is_empty() || !blocked.is_empty();
    blocked.extend(evict_all(client, &to_check, dry_run).await?.blocked);

    Ok(summarize(&stopping, &blocked))
}

fn summarize(stopping: &[Key], blocked: &[String]) -> Option<Wait> {
    let waiting = format!("waiting for Pods to stop: {}", listed(stopping));
    if !blocked.is_empty() {
        let mut message = format!("cannot evict Pods: {}", listed(blocked));
        if !stopping.is_empty() {
            message = format!("{message}; {waiting}");
        }
        return Some(Wait::new("DrainBlocked", message).until(Next::after(BLOCKED_RETRY)));
    }
    if !stopping.is_empty() {
        return Some(Wait::new("Draining", waiting).until(Next::after(STOPPING_RETRY)));
    }
    None
}

#[derive(Default)]
struct Evictions {
    evicted: Vec<Key>,
    /// Each names a Pod, and why it may not be evicted.
    blocked: Vec<String>,
}

async fn evict_all(client: &Client, pods: &[Pod], dry_run: bool) -> kube::Result<Evictions> {
    let mut evictions = Evictions::default();
    if pods.is_empty() {
        return Ok(evictions);
    }

    let version = eviction_version(client).await?;
    let requests: Vec<_> = pods
        .iter()
        .map(|pod| evict(client, &version, pod, dry_run))
        .collect();
    let results: Vec<_> = stream::iter(requests)
        .buffered(CONCURRENT_EVICTIONS)
        .collect()
        .await;

    for (pod, result) in pods.iter().map(Key::of).zip(results) {
        match result {
            Ok(()) => evictions.evicted.push(pod),
            // The Pod is gone, or another one has taken its name.
            Err(kube::Error::Api(status)) if status.is_not_found() || status.is_conflict() => {
                evictions.evicted.push(pod);
            }
            Err(kube::Error::Api(status)) => {
                // When a disruption budget refuses, only the cause gives the budget's name.
                let cause = status
                    .details
                    .as_ref()
                    .and_then(|details| details.causes.first());
                let why = cause.map_or(&status.message, |cause| &cause.message);
                evictions.blocked.push(format!("{pod} ({why})"));
            }
            Err(error) => return Err(error),
        }
    }
    Ok(evictions)
}

/// The `apiVersion` that the cluster takes for an Eviction. It is not cached, since the cluster may
/// be upgraded while we run.
async fn eviction_version(client: &Client) -> kube::Result<String> {
    let resources = client.list_core_api_resources("v1").await?.resources;
    let offered = resources
        .into_iter()
        .find(|resource| resource.name == "pods/eviction")
        .and_then(|resource| resource.version);
    Ok(format!("policy/{}", offered.as_deref().unwrap_or("v1")))
}

/// Evicts one Pod. The precondition on its UID spares a Pod that has since been created elsewhere
/// under the same name.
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
