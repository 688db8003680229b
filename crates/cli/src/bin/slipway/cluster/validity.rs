//! What keeps a cluster from being valid: its members and Machines, its Nodes, and its system Pods.

use crate::table;
use k8s_openapi::api::core::v1::{Node, Pod};
use kube::ResourceExt;
use slipway::overview::{Kind, Row};

/// What every object says while it is new, or its cluster has no API server yet.
const VAGUE_REASONS: [&str; 5] = [
    "NoKubeconfig",
    "NoStatus",
    "NotObserved",
    "Unreachable",
    "WorkloadUnreachable",
];

/// Why the trees are not healthy. Rows that say little are left out, unless there are no others.
pub(super) fn unhealthy_rows(roots: &[Row]) -> Vec<String> {
    let rows = roots.iter().flat_map(Row::walk);
    let mut unhealthy: Vec<&Row> = rows.filter(|row| !row.healthy).collect();
    if unhealthy.iter().any(|row| is_telling(row)) {
        unhealthy.retain(|row| is_telling(row));
    }
    unhealthy.into_iter().map(describe_row).collect()
}

/// A set or a Node would only repeat the row above it.
fn is_telling(row: &Row) -> bool {
    !matches!(row.kind, Kind::MachineSet | Kind::Node) && !VAGUE_REASONS.contains(&&*row.reason)
}

pub(super) fn describe_row(row: &Row) -> String {
    let title = table::title(row);
    match (row.message.as_str(), row.reason.as_str()) {
        ("", "") => format!("{title} is not ready"),
        ("", why) | (why, _) => format!("{title}: {why}"),
    }
}

pub(super) fn unready_node(node: &Node) -> Option<String> {
    let name = node.name_any();
    let status = node.status.as_ref();
    let conditions = status.and_then(|status| status.conditions.as_deref());
    let mut conditions = conditions.unwrap_or_default().iter();
    match conditions.find(|condition| condition.type_ == "Ready") {
        Some(ready) if ready.status == "True" => None,
        Some(ready) => {
            let message = ready.message.as_deref().unwrap_or("it is not ready");
            Some(format!("Node/{name}: {message}"))
        }
        None => Some(format!("Node/{name}: it has not reported yet")),
    }
}

/// A Pod that has ended or is going does not count, since its controller has made any replacement.
pub(super) fn unready_pod(pod: &Pod) -> Option<String> {
    let status = pod.status.clone().unwrap_or_default();
    let has_ended = matches!(status.phase.as_deref(), Some("Succeeded" | "Failed"));
    if has_ended || pod.metadata.deletion_timestamp.is_some() {
        return None;
    }

    let conditions = status.conditions.unwrap_or_default();
    let condition = |type_| conditions.iter().find(|condition| condition.type_ == type_);
    if condition("Ready").is_some_and(|ready| ready.status == "True") {
        return None;
    }
    let unscheduled = condition("PodScheduled").and_then(|scheduled| scheduled.message.clone());
    let containers = [status.init_container_statuses, status.container_statuses];
    let mut containers = containers.into_iter().flatten().flatten();
    let waiting = containers.find_map(|container| container.state?.waiting?.reason);
    let why = unscheduled.or(waiting);
    let why = why.as_deref().unwrap_or("it is not ready");
    Some(format!("Pod/{}: {why}", pod.name_any()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::{from_value, json};

    #[test]
    fn a_node_must_report_that_it_is_ready() {
        for (conditions, expected) in [
            (json!([{"type": "Ready", "status": "True"}]), None),
            (
                json!([{"type": "Ready", "status": "False", "message": "no network plugin"}]),
                Some("Node/n: no network plugin"),
            ),
            (
                json!([{"type": "DiskPressure", "status": "True"}]),
                Some("Node/n: it has not reported yet"),
            ),
        ] {
            let node = json!({"metadata": {"name": "n"}, "status": {"conditions": conditions}});
            assert_eq!(
                unready_node(&from_value(node).unwrap()).as_deref(),
                expected
            );
        }
    }

    #[test]
    fn a_pod_must_be_ready_unless_it_has_ended() {
        let unscheduled = json!({"type": "PodScheduled", "status": "False", "message": "taints"});
        let pulling = json!({
            "name": "c", "image": "i", "imageID": "", "ready": false, "restartCount": 0,
            "state": {"waiting": {"reason": "ImagePullBackOff"}},
        });
        for (status, expected) in [
            (
                json!({"conditions": [{"type": "Ready", "status": "True"}]}),
                None,
            ),
            (json!({"phase": "Succeeded"}), None),
            (json!({"phase": "Running"}), Some("Pod/p: it is not ready")),
            (json!({"conditions": [unscheduled]}), Some("Pod/p: taints")),
            (
                json!({"containerStatuses": [pulling]}),
                Some("Pod/p: ImagePullBackOff"),
            ),
        ] {
            let pod = json!({"metadata": {"name": "p"}, "status": status});
            assert_eq!(unready_pod(&from_value(pod).unwrap()).as_deref(), expected);
        }
    }
}
