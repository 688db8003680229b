//! Derives a Cluster's status, and reads it back for other controllers. These are pure functions.

use super::observe::{ApiServerState, Observed};
use crate::{
    claim::Binding,
    metadata::is_deleting,
    report::{Reporter, Wait},
};
use jiff::Timestamp;
use slipway_api::{
    v1beta1::{Cluster, ClusterStatus},
    well_known::condition::{DELETING, INFRASTRUCTURE_READY, READY, WORKLOAD_REACHABLE},
};
use slipway_core::Condition;
use slipway_operator::EventType;

/// Adds the conditions to `status`. `wait` is what the reconcile's step was waiting for.
pub(super) fn derive(
    observed: &Observed,
    mut status: ClusterStatus,
    wait: Option<&Wait>,
    now: Timestamp,
) -> ClusterStatus {
    let cluster = &*observed.cluster;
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

    if is_deleting(cluster) {
        let finished = Wait::for_other_finalizers();
        let stage = wait.unwrap_or(&finished);
        reporter.stalled(None);
        reporter.set(stage.condition(READY, false));
        reporter.set(stage.condition(DELETING, true));
        return status;
    }

    match status.failure_message.as_deref() {
        None | Some("") => reporter.stalled(wait.filter(|wait| wait.is_stalled())),
        Some(message) => reporter.stalled(Some(&Wait::new("Failed", message))),
    }
    let has_endpoint = !status.api_endpoints.is_empty();
    reporter.set(infrastructure_condition(observed, wait, has_endpoint));
    set_reachability(&mut reporter, &observed.api_server);
    set_readiness(&mut reporter, &observed.api_server);
    status
}

fn infrastructure_condition(
    observed: &Observed,
    wait: Option<&Wait>,
    has_endpoint: bool,
) -> Condition {
    if let Some(wait) = wait {
        return wait.condition(INFRASTRUCTURE_READY, false);
    }
    let reason = if matches!(observed.binding, Binding::Claimed(_)) {
        "Provisioned"
    } else if observed.cluster.spec.provider.is_empty() {
        "NoneNeeded"
    } else if has_endpoint {
        "ProvisionedElsewhere"
    } else {
        let message = "no running provider claims this Cluster's configuration";
        return Condition::new(INFRASTRUCTURE_READY, None, "NoProvider", message);
    };
    Condition::new(INFRASTRUCTURE_READY, true, reason, "")
}

fn set_reachability(reporter: &mut Reporter<'_>, api_server: &ApiServerState) {
    match api_server {
        ApiServerState::Connecting => {}
        ApiServerState::Local => reporter.conditions.remove(WORKLOAD_REACHABLE),
        ApiServerState::Starting => {
            let wait = Wait::new(
                "WaitingForControlPlane",
                "its ControlPlane has not answered yet",
            );
            reporter.set(wait.condition(WORKLOAD_REACHABLE, false));
        }
        ApiServerState::Up => {
            reporter.set(Condition::new(WORKLOAD_REACHABLE, true, "Connected", ""))
        }
        ApiServerState::Unreachable(reason) => {
            let down = Condition::new(WORKLOAD_REACHABLE, false, "WorkloadUnreachable", &**reason);
            reporter.set(down);
        }
    }
}

/// Sets `Ready` to a copy of the first of the other conditions that does not hold.
fn set_readiness(reporter: &mut Reporter<'_>, api_server: &ApiServerState) {
    for type_ in [INFRASTRUCTURE_READY, WORKLOAD_REACHABLE] {
        if let Some(condition) = reporter.conditions.get(type_)
            && !condition.is_true()
        {
            let mut ready = condition.clone();
            ready.type_ = READY.to_owned();
            reporter.set(ready);
            return;
        }
    }
    // Until the first attempt to connect has ended, `Ready` stays as it was.
    if !matches!(api_server, ApiServerState::Connecting) {
        reporter.ready(None);
    }
}

/// The type, reason and message of the event to record, if the reason of `Ready` has changed.
pub(super) fn event(
    old: Option<&ClusterStatus>,
    new: &ClusterStatus,
) -> Option<(EventType, String, String)> {
    let ready = new.conditions.get(READY)?;
    let before = old.and_then(|old| old.conditions.get(READY));
    if before.is_some_and(|before| before.reason == ready.reason) {
        return None;
    }

    let is_expected = ["Ready", "Provisioning", "Deleting", "Waiting"]
        .iter()
        .any(|prefix| ready.reason.starts_with(prefix));
    let type_ = if is_expected {
        EventType::Normal
    } else {
        EventType::Warning
    };
    let message = if ready.is_true() {
        "the Cluster is ready"
    } else {
        &ready.message
    };
    Some((type_, ready.reason.clone(), message.to_owned()))
}

/// Whether the Cluster's infrastructure is ready.
pub(crate) fn is_provisioned(cluster: &Cluster) -> bool {
    let status = cluster.status.as_ref();
    status.is_some_and(|status| status.conditions.is_true(INFRASTRUCTURE_READY))
}

/// Whether the deletion of the Cluster's members has begun. This is false while the Cluster's
/// deletion is held up, and if it abandons them.
pub(crate) fn is_deleting_members(cluster: &Cluster) -> bool {
    let stage = cluster
        .status
        .as_ref()
        .and_then(|status| status.conditions.get(DELETING));
    is_deleting(cluster) && stage.is_some_and(|stage| stage.reason.starts_with("Deleting"))
}
