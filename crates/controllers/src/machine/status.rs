//! What a Machine's status says, and the events that mark its changes.

use super::{
    Machines,
    observe::{NamespaceState, Observed},
};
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
    v1beta1::{Machine, MachineStatus, ObjectReference},
    well_known::{annotation, condition, phase},
};
use slipway_core::Condition;
use slipway_operator::{EventType, WriteError, Writer};
use slipway_provider::Node;

impl Observed {
    pub(super) fn note(&mut self, condition: Condition) {
        self.status.conditions.set(
            condition,
            self.machine.metadata.generation,
            Timestamp::now(),
        );
    }
}

pub(super) fn fail(status: &mut MachineStatus, reason: &str, message: String) {
    status.failure_reason = Some(reason.to_owned());
    status.failure_message = Some(message);
}

impl Machines {
    pub(super) async fn report(
        &self,
        observed: &Observed,
        wait: Option<&Wait>,
        writer: &Writer,
    ) -> Result<(), WriteError> {
        // A manager without providers has nothing to say of a Machine until its Node shows up.
        let is_bystander =
            self.settings.providers.machines().is_empty() && observed.status.conditions.is_empty();
        if is_bystander && wait.is_none() && observed.node.is_none() && !observed.is_paused {
            return Ok(());
        }
        let status = derive(observed, wait, Timestamp::now());
        let event = event(observed.machine.status.as_ref(), &status);
        let machine = self.write_status(observed, status, writer).await?;
        if let Some((type_, reason, message)) = event {
            writer
                .event(&self.fleet.machines, &machine, type_, &reason, &message)
                .await;
        }
        Ok(())
    }

    pub(super) async fn write_status(
        &self,
        observed: &Observed,
        status: MachineStatus,
        writer: &Writer,
    ) -> Result<Machine, WriteError> {
        if observed.machine.status.as_ref() == Some(&status) {
            return Ok(observed.machine.clone());
        }
        let desired = Machine {
            status: Some(status),
            ..observed.machine.clone()
        };
        writer
            .update_status(&self.fleet.machines, &observed.machine, &desired)
            .await
    }
}

pub(super) fn derive(observed: &Observed, wait: Option<&Wait>, now: Timestamp) -> MachineStatus {
    let mut status = observed.status.clone();
    let generation = observed.machine.metadata.generation;
    Reporter {
        conditions: &mut status.conditions,
        generation,
        now,
    }
    .paused(observed.is_paused);
    if observed.is_paused {
        return status;
    }
    match (&observed.node, &observed.access) {
        (Some(node), _) => take_in_node(&mut status, node, observed),
        (None, Access::Up) if status.node_name().is_some() => status.node_conditions.clear(),
        (None, _) => {}
    }
    let phase = phase(observed, &status);
    if status.phase.as_deref() != Some(phase) {
        status.phase = Some(phase.to_owned());
        status.last_updated = Some(Time(now));
    }
    status.observed_generation = generation;

    let finished = Wait::others_finalizers();
    let deleting = is_deleting(&observed.machine).then(|| wait.unwrap_or(&finished));
    let ready = deleting.map_or_else(
        || readiness(observed, wait),
        |step| step.condition(condition::READY, false),
    );
    let failure = status
        .has_failed()
        .then(|| Wait::new("Failed", status.failure_message.clone().unwrap_or_default()));
    let stall = failure.as_ref().or(wait.filter(|wait| wait.is_stalled()));
    let mut reporter = Reporter {
        conditions: &mut status.conditions,
        generation,
        now,
    };
    reporter.stalled(stall.filter(|_| deleting.is_none() && !ready.is_true()));
    reporter.set(ready);
    reporter.flag(condition::DELETING, deleting);
    reporter.flag(
        condition::DELETION_BLOCKED,
        blocked_deletion(observed).as_ref(),
    );
    // Our own write of the provider ID raises the generation, and does not make this news any older.
    if let Some(infrastructure) = observed
        .status
        .conditions
        .get(condition::INFRASTRUCTURE_READY)
    {
        reporter.set(infrastructure.clone());
    }
    status
}

/// Admission refuses the namespace controller's deletions, and only the Namespace's own status would say so.
fn blocked_deletion(observed: &Observed) -> Option<Wait> {
    let NamespaceState::Terminating {
        protector: Some(protector),
    } = &observed.namespace
    else {
        return None;
    };
    let message = format!(
        "its namespace is being deleted, but {protector} has the annotation {}; removing that destroys the server, \
         unless the Machine is annotated {} first",
        annotation::PROTECT,
        annotation::ABANDON,
    );
    Some(Wait::new(PROTECTED, message))
}

fn take_in_node(status: &mut MachineStatus, node: &Node, observed: &Observed) {
    if status.node_ref.as_ref().is_none_or(|linked| {
        (&linked.name, &linked.uid) != (&node.metadata.name, &node.metadata.uid)
    }) {
        let mut linked = ObjectReference::default();
        linked.api_version = Some("v1".to_owned());
        linked.kind = Some("Node".to_owned());
        linked.name = node.metadata.name.clone();
        linked.uid = node.uid();
        status.node_ref = Some(linked);
    }
    status.node_conditions.clone_from(&node.status.conditions);
    // The provider or another controller may know addresses that the Node does not, so only its kinds are replaced.
    let is_ours = observed.own_node().is_some();
    if status.addresses.is_empty()
        || (is_ours
            && !node
                .status
                .addresses
                .iter()
                .all(|it| status.addresses.contains(it)))
    {
        status.addresses.retain(|known| {
            node.status
                .addresses
                .iter()
                .all(|address| address.type_ != known.type_)
        });
        status
            .addresses
            .extend(node.status.addresses.iter().cloned());
    }
    let kubelet = &node.status.node_info.kubelet_version;
    if is_ours && !kubelet.is_empty() {
        status.versions.get_or_insert_default().kubelet = Some(kubelet.clone());
    }
}

fn phase<'a>(observed: &'a Observed, status: &MachineStatus) -> &'a str {
    match &observed.binding {
        _ if is_deleting(&observed.machine) => phase::DELETING,
        _ if status.has_failed() => phase::FAILED,
        _ if status.node_name().is_some() => phase::RUNNING,
        Binding::Claimed(_) if status.conditions.is_true(condition::INFRASTRUCTURE_READY) => {
            phase::PROVISIONED
        }
        Binding::Claimed(_) => phase::PROVISIONING,
        // Another controller may be keeping the phase.
        Binding::Unclaimed { .. } | Binding::Stranded(_) => {
            observed.status.phase.as_deref().unwrap_or(phase::PENDING)
        }
        _ => phase::PENDING,
    }
}

fn readiness(observed: &Observed, wait: Option<&Wait>) -> Condition {
    let ready = |holds: Option<bool>, reason: &str, message: String| {
        Condition::new(condition::READY, holds, reason, message)
    };
    let not_ready = |reason: &str, message: String| ready(Some(false), reason, message);
    let status = &observed.status;
    match (&observed.node, &observed.access, status.node_name(), wait) {
        _ if status.has_failed() => {
            not_ready("Failed", status.failure_message.clone().unwrap_or_default())
        }
        (Some(node), ..) if node.is_ready() => ready(Some(true), "NodeReady", String::new()),
        (Some(node), ..) => {
            let why = node
                .condition("Ready")
                .and_then(|ready| ready.message.as_deref().or(ready.reason.as_deref()));
            not_ready(
                "NodeNotReady",
                format!(
                    "the Node {} is not ready: {}",
                    node.name_any(),
                    why.unwrap_or("no report")
                ),
            )
        }
        (None, Access::Unreachable(reason), ..) if observed.has_had_server() => {
            ready(None, "WorkloadUnreachable", reason.clone())
        }
        (None, _, Some(name), _) => not_ready("NodeNotFound", format!("the Node {name} is gone")),
        (None, Access::Unreachable(reason), _, Some(wait)) => {
            not_ready(wait.reason, format!("{}; {reason}", wait.message))
        }
        (.., Some(wait)) => wait.condition(condition::READY, false),
        _ if matches!(observed.binding, Binding::Unclaimed { .. })
            && !observed.has_had_server() =>
        {
            not_ready(
                "NoProvider",
                "no running provider claims this Machine's configuration".to_owned(),
            )
        }
        _ => not_ready(
            "WaitingForNode",
            "the server has not joined the cluster yet".to_owned(),
        ),
    }
}

/// The event for a change in the reason behind `Ready`, which is where every turn in a Machine's life shows.
fn event(old: Option<&MachineStatus>, new: &MachineStatus) -> Option<(EventType, String, String)> {
    let ready = new.conditions.get(condition::READY)?;
    let before = old.and_then(|old| old.conditions.get(condition::READY));
    let was_running = before.is_none() && old.and_then(MachineStatus::node_name).is_some();
    if was_running || before.is_some_and(|before| before.reason == ready.reason) {
        return None;
    }
    let (type_, reason, message) = match ready.reason.as_str() {
        "Provisioning" | "WaitingForNode" | "NoProvider" | "WaitingForFinalizers" => return None,
        "NodeReady" => (
            EventType::Normal,
            "NodeReady",
            format!("the Node {} is ready", new.node_name()?),
        ),
        "Starting" => (EventType::Normal, "Deleting", ready.message.clone()),
        "Failed" => (
            EventType::Warning,
            new.failure_reason.as_deref().unwrap_or("Failed"),
            ready.message.clone(),
        ),
        reason
            if reason.starts_with("Waiting")
                || ["Draining", "DeletingServer"].contains(&reason) =>
        {
            (EventType::Normal, reason, ready.message.clone())
        }
        reason => (EventType::Warning, reason, ready.message.clone()),
    };
    Some((type_, reason.to_owned(), message))
}
