//! Derives a Machine's status, and the events that mark its changes. These are pure functions.

use super::observed::{DELETING_SERVER, NamespaceState, Observed};
use crate::{
    claim::Binding,
    metadata::is_deleting,
    protection::PROTECTED,
    report::{Reporter, Wait},
    workloads::Access,
};
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::ResourceExt;
use slipway_api::{
    records::control_plane_of,
    v1beta1::{MachineStatus, ObjectReference},
    well_known::{annotation, condition, phase},
};
use slipway_core::Condition;
use slipway_operator::EventType;
use slipway_provider::Node;

/// The status at the end of a reconcile. `wait` is what its last step was waiting for.
pub(super) fn derive(observed: &Observed, wait: Option<&Wait>, now: Timestamp) -> MachineStatus {
    let mut status = observed.status.clone();
    let generation = observed.machine.metadata.generation;

    if !observed.is_paused {
        if let Some(node) = &observed.node {
            copy_from_node(&mut status, node, observed.owns(node));
        } else if observed.access == Access::Up && status.node_name().is_some() {
            status.node_conditions.clear();
        }

        let phase = phase(observed, &status);
        if status.phase.as_deref() != Some(phase) {
            status.phase = Some(phase.to_owned());
            status.last_updated = Some(Time(now));
        }
        status.observed_generation = generation;
    }

    let mut reporter = Reporter {
        conditions: &mut status.conditions,
        generation,
        now,
    };
    reporter.paused(observed.is_paused);
    if !observed.is_paused {
        set_conditions(&mut reporter, observed, wait);
    }
    status
}

fn set_conditions(reporter: &mut Reporter<'_>, observed: &Observed, wait: Option<&Wait>) {
    if is_deleting(&observed.machine) {
        let finished = Wait::for_other_finalizers();
        let stage = wait.unwrap_or(&finished);
        reporter.stalled(None);
        reporter.set(stage.condition(condition::READY, false));
        reporter.flag(condition::DELETING, Some(stage));
    } else {
        let ready = readiness(observed, wait);
        let failure = failure(&observed.status);
        let stall = failure.as_ref().or(wait.filter(|wait| wait.is_stalled()));
        reporter.stalled(if ready.is_true() { None } else { stall });
        reporter.set(ready);
        reporter.flag(condition::DELETING, None);
    }

    let blocked = blocked_deletion(observed);
    reporter.flag(condition::DELETION_BLOCKED, blocked.as_ref());

    // Our own write of `spec.providerID` raises the generation. Setting the condition again
    // updates its `observedGeneration`, so that it does not look out of date.
    if let Some(infrastructure) = observed.condition(condition::INFRASTRUCTURE_READY) {
        reporter.set(infrastructure.clone());
    }
}

fn failure(status: &MachineStatus) -> Option<Wait> {
    if !status.has_failed() {
        return None;
    }
    let message = status.failure_message.clone().unwrap_or_default();
    Some(Wait::new("Failed", message))
}

/// Explains why a protected Machine holds up the deletion of its namespace. Admission refuses the
/// namespace controller's requests, which would otherwise show only in the Namespace's status.
fn blocked_deletion(observed: &Observed) -> Option<Wait> {
    let NamespaceState::Terminating {
        protector: Some(protector),
    } = &observed.namespace
    else {
        return None;
    };
    let message = format!(
        "its namespace is being deleted, but {protector} has the annotation {}; removing that \
         destroys the server, unless the Machine is annotated {} first",
        annotation::PROTECT,
        annotation::ABANDON,
    );
    Some(Wait::new(PROTECTED, message))
}

/// Links the status to the Node. `is_own` says whether the Node is known to be the server's.
fn copy_from_node(status: &mut MachineStatus, node: &Node, is_own: bool) {
    let is_linked = status
        .node_ref
        .as_ref()
        .is_some_and(|linked| linked.name == node.metadata.name && linked.uid == node.metadata.uid);
    if !is_linked {
        let mut reference = ObjectReference::default();
        reference.api_version = Some("v1".to_owned());
        reference.kind = Some("Node".to_owned());
        reference.name = node.metadata.name.clone();
        reference.uid = node.uid();
        status.node_ref = Some(reference);
    }
    status.node_conditions.clone_from(&node.status.conditions);

    // The provider or another controller may know addresses that the Node does not, so only the
    // types of address that the Node reports are replaced.
    let reported = &node.status.addresses;
    let has_new_address = reported
        .iter()
        .any(|address| !status.addresses.contains(address));
    if status.addresses.is_empty() || (is_own && has_new_address) {
        status
            .addresses
            .retain(|known| reported.iter().all(|address| address.type_ != known.type_));
        status.addresses.extend(reported.iter().cloned());
    }

    let kubelet = &node.status.node_info.kubelet_version;
    if is_own && !kubelet.is_empty() {
        status.versions.get_or_insert_default().kubelet = Some(kubelet.clone());
    }
}

fn phase<'a>(observed: &'a Observed, status: &MachineStatus) -> &'a str {
    if is_deleting(&observed.machine) {
        return phase::DELETING;
    }
    if status.has_failed() {
        return phase::FAILED;
    }
    if status.node_name().is_some() {
        return phase::RUNNING;
    }
    match &observed.binding {
        Binding::Claimed(_) if observed.is_provisioned() => phase::PROVISIONED,
        Binding::Claimed(_) => phase::PROVISIONING,
        // Another controller may be writing the phase, so it is left as it is.
        Binding::Unclaimed { .. } | Binding::Unusable(_) => {
            observed.status.phase.as_deref().unwrap_or(phase::PENDING)
        }
        _ => phase::PENDING,
    }
}

/// The `Ready` condition of a Machine that is not being deleted.
fn readiness(observed: &Observed, wait: Option<&Wait>) -> Condition {
    if let Some(failure) = failure(&observed.status) {
        return failure.condition(condition::READY, false);
    }
    if let Some(node) = &observed.node {
        return node_readiness(node);
    }

    // The first member of a control plane comes before its cluster, whose silence explains nothing.
    let is_new_member =
        control_plane_of(&observed.machine).is_some() && observed.status.node_name().is_none();
    if let Access::Unreachable(reason) = &observed.access
        && !is_new_member
    {
        if observed.has_had_server() {
            return Condition::new(condition::READY, None, "WorkloadUnreachable", &**reason);
        }
        if let Some(wait) = wait {
            return not_ready(wait.reason, &format!("{}; {reason}", wait.message));
        }
    }
    if let Some(name) = observed.status.node_name() {
        return not_ready("NodeNotFound", &format!("the Node {name} is gone"));
    }
    if let Some(wait) = wait {
        return wait.condition(condition::READY, false);
    }
    if matches!(observed.binding, Binding::Unclaimed { .. }) && !observed.has_had_server() {
        let message = "no running provider claims this Machine's configuration";
        return not_ready("NoProvider", message);
    }
    not_ready(
        "WaitingForNode",
        "the server has not joined the cluster yet",
    )
}

fn node_readiness(node: &Node) -> Condition {
    if node.is_ready() {
        return Condition::new(condition::READY, true, "NodeReady", "");
    }
    let why = node
        .condition("Ready")
        .and_then(|ready| ready.message.as_deref().or(ready.reason.as_deref()))
        .unwrap_or("no report");
    let message = format!("the Node {} is not ready: {why}", node.name_any());
    not_ready("NodeNotReady", &message)
}

fn not_ready(reason: &str, message: &str) -> Condition {
    Condition::new(condition::READY, false, reason, message)
}

/// The type, reason and message of the event to record for a new status, if any.
///
/// Every turn in a Machine's life changes the reason of `Ready`, so only that is compared.
pub(super) fn event(
    old: Option<&MachineStatus>,
    new: &MachineStatus,
) -> Option<(EventType, String, String)> {
    let ready = new.conditions.get(condition::READY)?;
    let is_unchanged = match old.and_then(|old| old.conditions.get(condition::READY)) {
        Some(before) => before.reason == ready.reason,
        // A Machine that had a Node before we first reported on it was running all along.
        None => old.and_then(MachineStatus::node_name).is_some(),
    };
    if is_unchanged {
        return None;
    }

    let mut message = ready.message.clone();
    let (type_, reason) = match ready.reason.as_str() {
        "Provisioning" | "WaitingForNode" | "NoProvider" | "WaitingForFinalizers" => return None,
        "NodeReady" => {
            message = format!("the Node {} is ready", new.node_name()?);
            (EventType::Normal, "NodeReady")
        }
        "Starting" => (EventType::Normal, "Deleting"),
        "Failed" => (
            EventType::Warning,
            new.failure_reason.as_deref().unwrap_or("Failed"),
        ),
        reason @ ("Draining" | DELETING_SERVER) => (EventType::Normal, reason),
        reason if reason.starts_with("Waiting") => (EventType::Normal, reason),
        reason => (EventType::Warning, reason),
    };
    Some((type_, reason.to_owned(), message))
}
