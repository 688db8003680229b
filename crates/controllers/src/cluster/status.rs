//! What a Cluster's status says.

use super::plan::Observed;
use crate::{
    claim::Binding,
    metadata::is_deleting,
    report::{Reporter, Wait},
};
use jiff::Timestamp;
use slipway_api::{
    v1beta1::ClusterStatus,
    well_known::condition::{DELETING, INFRASTRUCTURE_READY, READY, WORKLOAD_REACHABLE},
};
use slipway_core::Condition;
use slipway_operator::EventType;

/// Whether the Cluster's own API server answers.
pub(super) enum Reach {
    Unknown,
    /// It has none: its Nodes join the manager's cluster.
    Local,
    Up,
    Down(String),
}

pub(super) fn derive(
    observed: &Observed,
    mut status: ClusterStatus,
    wait: Option<&Wait>,
    now: Timestamp,
) -> ClusterStatus {
    let cluster = &*observed.cluster;
    let has_endpoint = !status.api_endpoints.is_empty();
    let failure = status
        .failure_message
        .clone()
        .filter(|message| !message.is_empty())
        .map(|message| Wait::new("Failed", message));
    let mut reporter = Reporter {
        conditions: &mut status.conditions,
        generation: cluster.metadata.generation,
        now,
    };
    reporter.paused(observed.is_paused);
    if observed.is_paused {
        return status;
    }
    status.observed_generation = cluster.metadata.generation;
    reporter.stalled(
        failure
            .as_ref()
            .or(wait.filter(|wait| wait.is_stalled()))
            .filter(|_| !is_deleting(cluster)),
    );
    if is_deleting(cluster) {
        let finished = Wait::others_finalizers();
        reporter.set(wait.unwrap_or(&finished).condition(READY, false));
        reporter.set(wait.unwrap_or(&finished).condition(DELETING, true));
        return status;
    }

    let infrastructure = |holds: Option<bool>, reason, message| {
        Condition::new(INFRASTRUCTURE_READY, holds, reason, message)
    };
    let infrastructure = match (wait, &observed.binding) {
        (Some(wait), _) => wait.condition(INFRASTRUCTURE_READY, false),
        (None, Binding::Claimed(_)) => infrastructure(Some(true), "Provisioned", ""),
        _ if cluster.spec.provider.is_empty() => infrastructure(Some(true), "NoneNeeded", ""),
        _ if has_endpoint => infrastructure(Some(true), "ProvisionedElsewhere", ""),
        _ => infrastructure(
            None,
            "NoProvider",
            "no running provider claims this Cluster's configuration",
        ),
    };
    reporter.set(infrastructure.clone());
    match &observed.reach {
        Reach::Unknown => {}
        Reach::Local => reporter.conditions.remove(WORKLOAD_REACHABLE),
        Reach::Up => reporter.set(Condition::new(WORKLOAD_REACHABLE, true, "Connected", "")),
        Reach::Down(reason) => reporter.set(Condition::new(
            WORKLOAD_REACHABLE,
            false,
            "WorkloadUnreachable",
            &**reason,
        )),
    }
    let workload = reporter.conditions.get(WORKLOAD_REACHABLE).cloned();
    match [Some(infrastructure), workload]
        .into_iter()
        .flatten()
        .find(|condition| !condition.is_true())
    {
        Some(mut obstacle) => {
            READY.clone_into(&mut obstacle.type_);
            reporter.set(obstacle);
        }
        // Until the first look at the connection, the last word stands.
        None if matches!(observed.reach, Reach::Unknown) => {}
        None => reporter.ready(None),
    }
    status
}

/// The event for a change in the reason behind `Ready`.
pub(super) fn event(
    old: Option<&ClusterStatus>,
    new: &ClusterStatus,
) -> Option<(EventType, String, String)> {
    let before = old.and_then(|old| old.conditions.get(READY));
    let ready = new
        .conditions
        .get(READY)
        .filter(|ready| before.is_none_or(|before| before.reason != ready.reason))?;
    let is_expected = ["Ready", "Provisioning", "Deleting", "Waiting"]
        .iter()
        .any(|start| ready.reason.starts_with(start));
    let message = if ready.is_true() {
        "the Cluster is ready"
    } else {
        &ready.message
    };
    Some((
        if is_expected {
            EventType::Normal
        } else {
            EventType::Warning
        },
        ready.reason.clone(),
        message.to_owned(),
    ))
}
