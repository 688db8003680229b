//! Whether one object is ready, and if not, why.

use super::{Kind, Replicas, Row, snapshot::Namespace};
use crate::{
    claim::Claim,
    fleet::is_paused,
    metadata::{is_deleting, namespace_of, uid_of},
    report::count,
    rollout::overdue,
};
use kube::Resource;
use slipway_api::{
    replacement::same_config,
    v1beta1::{
        AddonClusterStatus, Cluster, ClusterAddon, Machine, MachineDeployment, MachineSet,
        MachineStatus,
    },
    well_known::condition::{DELETING, DELETION_BLOCKED, PAUSED, READY, REPLICA_FAILURE},
};
use slipway_core::Conditions;

/// The Node conditions that mean trouble when they are true.
const PRESSURES: [&str; 4] = [
    "DiskPressure",
    "MemoryPressure",
    "NetworkUnavailable",
    "PIDPressure",
];

impl Namespace {
    pub(super) fn judge_cluster(&self, cluster: &Cluster, children: Vec<Row>) -> Row {
        let status = cluster
            .status
            .as_ref()
            .map(|it| (&it.conditions, it.observed_generation));
        let row = self.judge(Kind::Cluster, cluster, status);
        // Nothing of ours will ever call another controller's Cluster ready, so its Machines speak for it.
        let is_foreign = row.reason == "NoProvider" && !children.is_empty();
        Row {
            healthy: row.healthy || is_foreign,
            children,
            ..row
        }
    }

    pub(super) fn judge_addon(&self, addon: &ClusterAddon) -> Row {
        let status = addon.status.as_ref();
        let row = self.judge(
            Kind::ClusterAddon,
            addon,
            status.map(|status| (&status.conditions, status.observed_generation)),
        );
        match status.and_then(|status| status.conditions.get(READY)) {
            Some(ready) if row.healthy && ready.reason == "NoClusters" => {
                row.judged(true, &ready.reason, &*ready.message)
            }
            _ => row,
        }
    }

    /// Another cluster's trouble is no reason to wait for this one.
    pub(super) fn judge_addon_in(&self, addon: &ClusterAddon, cluster: &Cluster) -> Row {
        let row = self.judge_addon(addon);
        let current = addon
            .status
            .iter()
            .filter(|status| status.observed_generation >= addon.metadata.generation);
        let mut reports = current.flat_map(|status| &status.clusters);
        match reports.find(|report| Some(&report.name) == cluster.metadata.name.as_ref()) {
            _ if ["Paused", "InvalidSpec"].contains(&row.reason.as_str()) => row,
            Some(report) if report.state != AddonClusterStatus::APPLIED => {
                row.judged(false, &report.state, &*report.message)
            }
            Some(report) if report.message.is_empty() => row.judged(true, "", ""),
            Some(report) => row.judged(true, &report.state, &*report.message),
            None if row.healthy => row.judged(
                None,
                "NotObserved",
                "it has not reported on this Cluster yet",
            ),
            None => row,
        }
    }

    pub(super) fn judge_deployment(&self, deployment: &MachineDeployment) -> Row {
        let spec = &deployment.spec;
        let status = deployment.status.as_ref();
        let desired = deployment.spec.replicas();
        let mut row = self.judge(
            Kind::MachineDeployment,
            deployment,
            status.map(|it| (&it.conditions, it.observed_generation)),
        );
        let available = status.and_then(|it| it.available_replicas).unwrap_or(0);
        let present = self
            .sets
            .under(uid_of(deployment))
            .map(|set| self.machines_in(set))
            .sum();
        let has_cause = is_deleting(deployment)
            || status.is_some_and(|it| it.conditions.is_true(REPLICA_FAILURE));

        if let Some(overdue) = overdue(deployment).filter(|_| !has_cause) {
            row = row.judged(false, &overdue.reason, &*overdue.message);
        } else if row.reason == "RollingOut" && (spec.is_paused() || spec.strategy.is_on_delete()) {
            // Such a rollout waits for a person, and meanwhile the pool may be whole.
            row.healthy = present == desired && available >= desired;
            row.reason = if spec.is_paused() {
                "RolloutPaused"
            } else {
                "WaitingForDeletion"
            }
            .to_owned();
        } else if row.reason.is_empty() && spec.is_paused() {
            row.reason = "RolloutPaused".to_owned();
            row.message = "changes to the template are held back".to_owned();
        }
        Row {
            version: spec.template.spec.version.clone(),
            ..sized(row, present, Replicas { available, desired })
        }
    }

    pub(super) fn judge_set(&self, set: &MachineSet) -> Row {
        let status = set.status.as_ref();
        let row = self.judge(
            Kind::MachineSet,
            set,
            status.map(|it| (&it.conditions, it.observed_generation)),
        );
        let available = status.and_then(|it| it.available_replicas).unwrap_or(0);
        let row = sized(
            row,
            self.machines_in(set),
            Replicas {
                available,
                desired: set.spec.replicas(),
            },
        );
        Row {
            version: set.spec.template.spec.version.clone(),
            ..row
        }
    }

    pub(super) fn judge_machine(&self, machine: &Machine) -> Row {
        let status = machine.status.as_ref();
        let mut row = self.judge(
            Kind::Machine,
            machine,
            status.map(|it| (&it.conditions, it.observed_generation)),
        );
        if let Some(failed) = status.filter(|it| it.has_failed() && !is_deleting(machine)) {
            let reason = failed.failure_reason.as_deref().unwrap_or("Failed");
            row = row.judged(
                false,
                reason,
                failed.failure_message.clone().unwrap_or_default(),
            );
        }
        if row.reason.is_empty() {
            let blocked = status.and_then(|status| status.conditions.get(DELETION_BLOCKED));
            if let Some(blocked) = blocked {
                row = row.judged(true, DELETION_BLOCKED, &*blocked.message);
            } else if let Some(class) = self.class_drifted_from(machine) {
                let message = format!(
                    "the MachineClass {class:?} has changed since it was built; a rollout restart replaces it"
                );
                row = row.judged(true, "Drifted", message);
            }
        }
        row.children
            .extend(status.and_then(|status| node(namespace_of(machine), status)));
        Row {
            phase: status.and_then(|it| it.phase.clone()),
            version: machine.spec.version.clone(),
            ..row
        }
    }

    /// The name of the Machine's class, if that now says something else than the Machine was built with.
    fn class_drifted_from<'a>(&self, machine: &'a Machine) -> Option<&'a str> {
        let name = machine.spec.provider.class_name()?;
        let built_with = Claim::of(machine, &machine.spec.provider)?.config;
        (!same_config(self.classes.get(name)?, &built_with)).then_some(name)
    }

    /// What the `Ready` condition says, unless it is about an earlier state of the object.
    fn judge(
        &self,
        kind: Kind,
        object: &impl Resource,
        status: Option<(&Conditions, Option<i64>)>,
    ) -> Row {
        let row = Row::of(kind, object);
        let get = |type_| status.and_then(|(conditions, _)| conditions.get(type_));
        let generation = object.meta().generation;
        let is_current = status.is_some_and(|(_, observed)| observed >= generation);
        let ready = get(READY)
            .filter(|it| is_current && it.observed_generation.or(generation) >= generation);
        let paused = (is_paused(object) || get(PAUSED).is_some_and(|it| it.is_true()))
            .then_some("controllers leave it alone while it or its Cluster is annotated as paused");

        if let Some(fault) = self.undecodable.get(uid_of(object)) {
            return row.judged(None, "Undecodable", fault);
        }
        match (ready, paused) {
            (Some(ready), Some(note)) if ready.is_true() && !is_deleting(object) => {
                row.judged(true, "Paused", note)
            }
            (_, Some(note)) => row.judged(ready.map(|_| false), "Paused", note),
            _ if is_deleting(object) => match get(DELETING) {
                Some(step) => row.judged(false, &step.reason, &*step.message),
                None => row.judged(false, "Deleting", "it is being deleted"),
            },
            (Some(ready), _) if ready.is_true() => row.judged(true, "", ""),
            (Some(ready), _) => row.judged(truth(&ready.status), &ready.reason, &*ready.message),
            (None, _) if get(READY).is_some() => row.judged(
                None,
                "NotObserved",
                "no controller has seen its latest spec",
            ),
            (None, _) => row.judged(None, "NoStatus", "no controller has reported on it yet"),
        }
    }

    fn machines_in(&self, set: &MachineSet) -> i32 {
        count(
            self.machines
                .under(uid_of(set))
                .filter(|machine| !is_deleting(*machine))
                .count(),
        )
    }
}

/// A pool's status may not have caught up with the loss of a Machine.
fn sized(row: Row, present: i32, replicas: Replicas) -> Row {
    let row = Row {
        replicas: Some(replicas),
        ..row
    };
    match row.healthy && present < replicas.desired {
        true => row.judged(
            false,
            "ScalingUp",
            format!("{present} of {} Machines exist", replicas.desired),
        ),
        false => row,
    }
}

fn node(namespace: &str, status: &MachineStatus) -> Option<Row> {
    let version = status.versions.as_ref().and_then(|it| it.kubelet.clone());
    let row = Row {
        version,
        ..Row::new(Kind::Node, namespace, status.node_name()?)
    };
    let conditions = || status.node_conditions.iter();
    let pressure = conditions().find(|it| PRESSURES.contains(&&*it.type_) && it.status == "True");
    let is_cut_off = status
        .conditions
        .get(READY)
        .is_some_and(|it| it.reason == "WorkloadUnreachable");
    let text = |text: &Option<String>| text.clone().unwrap_or_default();
    Some(
        match (conditions().find(|it| it.type_ == READY), pressure) {
            _ if is_cut_off => {
                row.judged(None, "WorkloadUnreachable", "its cluster does not answer")
            }
            (None, _) => row.judged(None, "NoStatus", "it is gone, or has not reported yet"),
            (Some(ready), _) if ready.status != "True" => row.judged(
                truth(&ready.status),
                ready.reason.as_deref().unwrap_or("NotReady"),
                text(&ready.message),
            ),
            (_, Some(pressure)) => row.judged(true, &pressure.type_, text(&pressure.message)),
            (_, None) => row.judged(true, "", ""),
        },
    )
}

fn truth(status: &str) -> Option<bool> {
    status.to_ascii_lowercase().parse().ok()
}
