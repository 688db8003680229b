//! Whether one Machine is healthy.

use crate::{deadline::plus_seconds, metadata::is_deleting, origin::created, report::Wait};
use jiff::Timestamp;
use slipway_api::{
    v1beta1::{Machine, MachineHealthCheckSpec},
    well_known::condition,
};
use slipway_provider::Node;
use std::sync::Arc;

pub(super) struct Patient {
    pub(super) machine: Arc<Machine>,
    /// Its Node, or why its workload cluster cannot be asked.
    pub(super) node: Result<Option<Arc<Node>>, String>,
    /// `None` while it waits for its Cluster, which a replacement would wait for too.
    pub(super) starting_since: Option<Timestamp>,
    /// Whether a set would make another in its place.
    pub(super) is_replaceable: bool,
    /// Why that set could not build one now.
    pub(super) skew: Option<Wait>,
}

#[derive(Debug, PartialEq)]
pub(super) enum Diagnosis {
    Healthy,
    /// It has had no Node yet, and has until `deadline`.
    Starting {
        deadline: Option<Timestamp>,
    },
    /// It looks unhealthy. If that lasts until `due`, it is to be repaired.
    Ailing {
        due: Timestamp,
        why: String,
    },
    Leaving,
    Unseen(String),
}

pub(super) fn diagnose(
    patient: &Patient,
    spec: &MachineHealthCheckSpec,
    now: Timestamp,
) -> Diagnosis {
    let machine = &*patient.machine;
    let status = patient.machine.status.as_ref();
    let unready_since = status
        .and_then(|status| status.conditions.get(condition::READY)?.since())
        .unwrap_or(created(machine));
    let ailing = |why: &str| Diagnosis::Ailing {
        due: unready_since,
        why: why.to_owned(),
    };
    match &patient.node {
        _ if is_deleting(machine) => Diagnosis::Leaving,
        Err(reason) => Diagnosis::Unseen(reason.clone()),
        _ if status.is_some_and(|status| status.has_failed()) => ailing("it has failed"),
        Ok(Some(node)) => diagnose_node(node, spec),
        Ok(None) if status.is_some_and(|status| status.node_name().is_some()) => {
            ailing("its Node is gone")
        }
        Ok(None) => {
            let seconds = spec.node_startup_timeout_seconds();
            match patient
                .starting_since
                .filter(|_| seconds > 0)
                .map(|since| plus_seconds(since, seconds))
            {
                Some(due) if due <= now => Diagnosis::Ailing {
                    due,
                    why: format!("it had no Node after {seconds} s"),
                },
                deadline => Diagnosis::Starting { deadline },
            }
        }
    }
}

fn diagnose_node(node: &Node, spec: &MachineHealthCheckSpec) -> Diagnosis {
    let symptoms = spec
        .unhealthy_conditions()
        .into_iter()
        .filter_map(|unhealthy| {
            let present = node
                .condition(&unhealthy.type_)
                .filter(|present| present.status == unhealthy.status)?;
            let since = present
                .last_transition_time
                .as_ref()
                .map_or(created(node), |time| time.0);
            let seconds = unhealthy.timeout_seconds?;
            Some((
                plus_seconds(since, seconds),
                format!(
                    "its Node had {}={} for {seconds} s",
                    unhealthy.type_, unhealthy.status
                ),
            ))
        });
    symptoms
        .min()
        .map_or(Diagnosis::Healthy, |(due, why)| Diagnosis::Ailing {
            due,
            why,
        })
}
