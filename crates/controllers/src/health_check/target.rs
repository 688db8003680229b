//! Decides whether one Machine is healthy. These are pure functions.

use crate::{deadline::plus_seconds, metadata::is_deleting, origin::created, report::Wait};
use jiff::Timestamp;
use slipway_api::{
    v1beta1::{Machine, MachineHealthCheckSpec},
    well_known::condition,
};
use slipway_provider::Node;
use std::sync::Arc;

/// A Machine that a health check selects.
pub(super) struct Target {
    pub(super) machine: Arc<Machine>,
    /// Its Node, or why its workload cluster cannot be asked.
    pub(super) node: Result<Option<Arc<Node>>, String>,
    /// When its start-up timeout began. This is `None` while it waits for its Cluster, since a
    /// replacement would have to wait too.
    pub(super) starting_since: Option<Timestamp>,
    /// Whether an error in its status is final. Kubermatic's controller clears its own again.
    pub(super) is_failure_final: bool,
    /// Whether a set would create another Machine in its place.
    pub(super) is_replaceable: bool,
    /// The version skew that would keep a replacement from being built, if there is any.
    pub(super) skew: Option<Wait>,
}

/// The state of a [`Target`].
#[derive(Debug, PartialEq)]
pub(super) enum CheckResult {
    Healthy,
    /// It has had no Node yet, and has until `deadline` to get one.
    Starting {
        deadline: Option<Timestamp>,
    },
    /// It looks unhealthy. If that lasts until `due`, it is to be repaired.
    Unhealthy {
        due: Timestamp,
        why: String,
    },
    Deleting,
    /// Its workload cluster cannot be reached, for this reason.
    Unknown(String),
}

impl Target {
    pub(super) fn health(&self, spec: &MachineHealthCheckSpec, now: Timestamp) -> CheckResult {
        if is_deleting(&*self.machine) {
            return CheckResult::Deleting;
        }
        let node = match &self.node {
            Ok(node) => node,
            Err(reason) => return CheckResult::Unknown(reason.clone()),
        };

        let status = self.machine.status.as_ref();
        if self.is_failure_final && status.is_some_and(|status| status.has_failed()) {
            return self.unhealthy_since_unready("it has failed");
        }
        if let Some(node) = node {
            return node_health(node, spec);
        }
        if status.is_some_and(|status| status.node_name().is_some()) {
            return self.unhealthy_since_unready("its Node is gone");
        }
        self.startup_health(spec, now)
    }

    /// For trouble that has no timeout: the repair is due since `Ready` last changed.
    fn unhealthy_since_unready(&self, why: &str) -> CheckResult {
        let status = self.machine.status.as_ref();
        let since = status.and_then(|status| status.conditions.get(condition::READY)?.since());
        CheckResult::Unhealthy {
            due: since.unwrap_or(created(&*self.machine)),
            why: why.to_owned(),
        }
    }

    fn startup_health(&self, spec: &MachineHealthCheckSpec, now: Timestamp) -> CheckResult {
        let seconds = spec.node_startup_timeout_seconds();
        let deadline = match self.starting_since {
            Some(since) if seconds > 0 => Some(plus_seconds(since, seconds)),
            _ => None,
        };
        match deadline {
            Some(due) if due <= now => CheckResult::Unhealthy {
                due,
                why: format!("it had no Node after {seconds} s"),
            },
            _ => CheckResult::Starting { deadline },
        }
    }
}

/// Compares the Node with the check's unhealthy conditions. The one that times out first counts.
fn node_health(node: &Node, spec: &MachineHealthCheckSpec) -> CheckResult {
    let mut matches = Vec::new();
    for unhealthy in spec.unhealthy_conditions() {
        if let Some(present) = node.condition(&unhealthy.type_)
            && present.status == unhealthy.status
            && let Some(seconds) = unhealthy.timeout_seconds
        {
            let since = present
                .last_transition_time
                .as_ref()
                .map_or(created(node), |time| time.0);
            let why = format!(
                "its Node had {}={} for {seconds} s",
                unhealthy.type_, unhealthy.status
            );
            matches.push((plus_seconds(since, seconds), why));
        }
    }

    match matches.into_iter().min() {
        Some((due, why)) => CheckResult::Unhealthy { due, why },
        None => CheckResult::Healthy,
    }
}
