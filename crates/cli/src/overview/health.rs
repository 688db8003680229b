//! Whether one object is ready, and if not, why.

use super::{
    row::{Kind, Replicas, Row},
    snapshot::NamespaceObjects,
};
use crate::{implied_status::NODE_UNKNOWN, rollout::deadline_exceeded};
use kube::{Resource, ResourceExt};
use slipway_api::{
    replacement::same_config,
    v1beta1::{
        AddonClusterStatus, Cluster, ClusterAddon, ControlPlane, Machine, MachineDeployment,
        MachineSet, MachineStatus,
    },
    well_known::condition::{DELETING, DELETION_BLOCKED, PAUSED, READY, REPLICA_FAILURE},
};
use slipway_controllers::inspect;
use slipway_core::{Condition, Conditions};

/// The Node conditions that mean trouble when they are true.
const PRESSURES: [&str; 4] = [
    "DiskPressure",
    "MemoryPressure",
    "NetworkUnavailable",
    "PIDPressure",
];

/// The fields that the status of every kind has.
struct CommonStatus<'a> {
    conditions: &'a Conditions,
    observed_generation: Option<i64>,
}

impl NamespaceObjects {
    pub(super) fn cluster_row(&self, cluster: &Cluster, children: Vec<Row>) -> Row {
        let common = cluster.status.as_ref().map(|status| CommonStatus {
            conditions: &status.conditions,
            observed_generation: status.observed_generation,
        });
        let mut row = self.base_row(Kind::Cluster, cluster, common);

        // A Cluster that another controller serves never becomes ready in our eyes, so only its
        // Machines count.
        if row.reason == "NoProvider" && !children.is_empty() {
            row.healthy = true;
        }
        row.children = children;
        row
    }

    pub(super) fn addon_row(&self, addon: &ClusterAddon) -> Row {
        let status = addon.status.as_ref();
        let common = status.map(|status| CommonStatus {
            conditions: &status.conditions,
            observed_generation: status.observed_generation,
        });
        let row = self.base_row(Kind::ClusterAddon, addon, common);

        match status.and_then(|status| status.conditions.get(READY)) {
            Some(ready) if row.healthy && ready.reason == "NoClusters" => {
                row.with_status(true, &ready.reason, &ready.message)
            }
            _ => row,
        }
    }

    /// An add-on's row under one Cluster. It ignores the add-on's failures in other Clusters, which
    /// are no reason to wait for this one.
    pub(super) fn addon_row_in(&self, addon: &ClusterAddon, cluster: &Cluster) -> Row {
        let row = self.addon_row(addon);
        if row.reason == "Paused" || row.reason == "InvalidSpec" {
            return row;
        }

        match current_report(addon, cluster) {
            Some(report) if report.state != AddonClusterStatus::APPLIED => {
                row.with_status(false, &report.state, &report.message)
            }
            Some(report) if report.message.is_empty() => row.with_status(true, "", ""),
            Some(report) => row.with_status(true, &report.state, &report.message),
            None if row.healthy => row.with_status(
                None,
                "NotObserved",
                "it has not reported on this Cluster yet",
            ),
            None => row,
        }
    }

    pub(super) fn control_plane_row(
        &self,
        control_plane: &ControlPlane,
        machines: &[&Machine],
    ) -> Row {
        let status = control_plane.status.as_ref();
        let common = status.map(|status| CommonStatus {
            conditions: &status.conditions,
            observed_generation: status.observed_generation,
        });
        let mut row = self.base_row(Kind::ControlPlane, control_plane, common);
        row.version = Some(control_plane.spec.version.clone());

        let replicas = Replicas {
            available: status.and_then(|status| status.ready_replicas).unwrap_or(0),
            desired: control_plane.spec.replicas(),
        };
        with_replicas(row, count_active(machines.iter().copied()), replicas)
    }

    /// A Machine's row under its ControlPlane. A ready Node says nothing about the etcd on it.
    pub(super) fn member_row(&self, machine: &Machine, control_plane: &ControlPlane) -> Row {
        let row = self.machine_row(machine);
        let mut members = control_plane
            .status
            .iter()
            .flat_map(|status| &status.members);
        match members.find(|member| member.machine == machine.metadata.name) {
            Some(member) if row.healthy && !member.healthy => {
                let problem = member.problem.as_deref().unwrap_or_default();
                row.with_status(false, "MemberUnhealthy", problem)
            }
            _ => row,
        }
    }

    pub(super) fn deployment_row(&self, deployment: &MachineDeployment) -> Row {
        let spec = &deployment.spec;
        let status = deployment.status.as_ref();
        let common = status.map(|status| CommonStatus {
            conditions: &status.conditions,
            observed_generation: status.observed_generation,
        });
        let mut row = self.base_row(Kind::MachineDeployment, deployment, common);
        row.version = spec.template.spec.version.clone();

        let desired = spec.replicas();
        let available = status
            .and_then(|status| status.available_replicas)
            .unwrap_or(0);
        let sets = self.sets.controlled_by(deployment.uid());
        let existing = sets.iter().map(|set| self.active_machines(set)).sum();
        // A deletion or a replica failure explains more than the deadline that it made us miss.
        let has_better_reason = deployment.metadata.deletion_timestamp.is_some()
            || status.is_some_and(|status| status.conditions.is_true(REPLICA_FAILURE));

        if !has_better_reason && let Some(exceeded) = deadline_exceeded(deployment) {
            row = row.with_status(false, &exceeded.reason, &exceeded.message);
        } else if row.reason == "RollingOut" && (spec.is_paused() || spec.strategy.is_on_delete()) {
            // Such a rollout waits for a person, and meanwhile all its Machines may be available.
            row.healthy = existing == desired && available >= desired;
            let reason = if spec.is_paused() {
                "RolloutPaused"
            } else {
                "WaitingForDeletion"
            };
            row.reason = reason.to_owned();
        } else if row.reason.is_empty() && spec.is_paused() {
            row.reason = "RolloutPaused".to_owned();
            row.message = "changes to the template are held back".to_owned();
        }
        with_replicas(row, existing, Replicas { available, desired })
    }

    pub(super) fn set_row(&self, set: &MachineSet) -> Row {
        let status = set.status.as_ref();
        let common = status.map(|status| CommonStatus {
            conditions: &status.conditions,
            observed_generation: status.observed_generation,
        });
        let mut row = self.base_row(Kind::MachineSet, set, common);
        row.version = set.spec.template.spec.version.clone();

        let replicas = Replicas {
            available: status
                .and_then(|status| status.available_replicas)
                .unwrap_or(0),
            desired: set.spec.replicas(),
        };
        with_replicas(row, self.active_machines(set), replicas)
    }

    pub(super) fn machine_row(&self, machine: &Machine) -> Row {
        let status = machine.status.as_ref();
        let common = status.map(|status| CommonStatus {
            conditions: &status.conditions,
            observed_generation: status.observed_generation,
        });
        let mut row = self.base_row(Kind::Machine, machine, common);
        row.version = machine.spec.version.clone();
        let Some(status) = status else {
            return row;
        };

        if status.has_failed() && machine.metadata.deletion_timestamp.is_none() {
            let reason = status.failure_reason.as_deref().unwrap_or("Failed");
            let message = status.failure_message.as_deref().unwrap_or_default();
            row = row.with_status(false, reason, message);
        }
        if row.reason.is_empty() {
            if let Some(blocked) = status.conditions.get(DELETION_BLOCKED) {
                row = row.with_status(true, DELETION_BLOCKED, &blocked.message);
            } else if let Some(class) = self.class_drifted_from(machine) {
                let message = format!(
                    "the MachineClass {class:?} has changed since it was built; \
                     a rollout restart replaces it"
                );
                row = row.with_status(true, "Drifted", &message);
            }
        }

        row.phase = status.phase.clone();
        if let Some(node) = node_row(&row.namespace, status) {
            row.children.push(node);
        }
        row
    }

    /// The name of the Machine's class, if its configuration differs from the one that the Machine
    /// was built with.
    fn class_drifted_from<'a>(&self, machine: &'a Machine) -> Option<&'a str> {
        let name = machine.spec.provider.class_name()?;
        let built_with = inspect::claimed_config(machine)?;
        let has_drifted = !same_config(self.classes.get(name)?, &built_with);
        has_drifted.then_some(name)
    }

    /// The row that an object of any kind starts from. It shows the `Ready` condition, unless the
    /// object is damaged, paused or being deleted, or the condition is about an earlier generation.
    fn base_row(
        &self,
        kind: Kind,
        object: &impl Resource,
        status: Option<CommonStatus<'_>>,
    ) -> Row {
        let row = Row::of(kind, object);
        if let Some(error) = self.decode_errors.get(&object.uid()) {
            return row.with_status(None, "Undecodable", error);
        }

        let status = status.as_ref();
        let condition = |type_| status.and_then(|status| status.conditions.get(type_));
        let ready = status.and_then(|status| status.ready_at(object.meta().generation));
        let is_deleting = object.meta().deletion_timestamp.is_some();

        if inspect::is_moving(object) {
            let message = "controllers leave it alone until `slipway move` is finished or undone";
            return row.with_status(None, "Moving", message);
        }
        if inspect::is_paused(object) || condition(PAUSED).is_some_and(Condition::is_true) {
            let is_ready = ready.map(|ready| ready.is_true() && !is_deleting);
            let message =
                "controllers leave it alone while it or its Cluster is annotated as paused";
            return row.with_status(is_ready, "Paused", message);
        }
        if is_deleting {
            return match condition(DELETING) {
                Some(step) => row.with_status(false, &step.reason, &step.message),
                None => row.with_status(false, "Deleting", "it is being deleted"),
            };
        }
        match ready {
            Some(ready) if ready.is_true() => row.with_status(true, "", ""),
            Some(ready) => {
                row.with_status(parse_status(&ready.status), &ready.reason, &ready.message)
            }
            None if condition(READY).is_some() => row.with_status(
                None,
                "NotObserved",
                "no controller has seen its latest spec",
            ),
            None => row.with_status(None, "NoStatus", "no controller has reported on it yet"),
        }
    }

    /// How many of the set's Machines are not being deleted.
    fn active_machines(&self, set: &MachineSet) -> i32 {
        count_active(self.machines.controlled_by(set.uid()).iter())
    }
}

fn count_active<'a>(machines: impl Iterator<Item = &'a Machine>) -> i32 {
    let active = machines.filter(|machine| machine.metadata.deletion_timestamp.is_none());
    active.count().try_into().unwrap_or(i32::MAX)
}

impl CommonStatus<'_> {
    /// The `Ready` condition, unless it is about an earlier generation than this one.
    fn ready_at(&self, generation: Option<i64>) -> Option<&Condition> {
        let ready = self.conditions.get(READY)?;
        let is_current = self.observed_generation >= generation
            && ready.observed_generation.or(generation) >= generation;
        is_current.then_some(ready)
    }
}

/// What the add-on's status says about the Cluster, unless it is about an earlier generation.
fn current_report<'a>(
    addon: &'a ClusterAddon,
    cluster: &Cluster,
) -> Option<&'a AddonClusterStatus> {
    let status = addon.status.as_ref()?;
    if status.observed_generation < addon.metadata.generation {
        return None;
    }
    let name = cluster.metadata.name.as_ref()?;
    status.clusters.iter().find(|report| report.name == *name)
}

/// Adds a pool's size to its row. The pool is not healthy if fewer Machines exist than it wants,
/// even if its status has not caught up with their loss.
fn with_replicas(mut row: Row, existing: i32, replicas: Replicas) -> Row {
    row.replicas = Some(replicas);
    if row.healthy && existing < replicas.desired {
        let message = format!("{existing} of {} Machines exist", replicas.desired);
        return row.with_status(false, "ScalingUp", &message);
    }
    row
}

/// The row of a Machine's Node, from the copy of the Node's conditions in the Machine's status.
fn node_row(namespace: &str, status: &MachineStatus) -> Option<Row> {
    let mut row = Row::new(Kind::Node, namespace, status.node_name()?);
    row.version = status
        .versions
        .as_ref()
        .and_then(|versions| versions.kubelet.clone());

    let machine_ready = status.conditions.get(READY);
    if machine_ready.is_some_and(|ready| ready.reason == "WorkloadUnreachable") {
        return Some(row.with_status(None, "WorkloadUnreachable", "its cluster does not answer"));
    }

    if let Some(ready) = machine_ready.filter(|ready| ready.reason == NODE_UNKNOWN) {
        return Some(row.with_status(None, &ready.reason, &ready.message));
    }

    let conditions = &status.node_conditions;
    let Some(ready) = conditions.iter().find(|condition| condition.type_ == READY) else {
        return Some(row.with_status(None, "NoStatus", "it is gone, or has not reported yet"));
    };
    if ready.status != "True" {
        let reason = ready.reason.as_deref().unwrap_or("NotReady");
        let message = ready.message.as_deref().unwrap_or_default();
        return Some(row.with_status(parse_status(&ready.status), reason, message));
    }

    for condition in conditions {
        if PRESSURES.contains(&condition.type_.as_str()) && condition.status == "True" {
            let message = condition.message.as_deref().unwrap_or_default();
            return Some(row.with_status(true, &condition.type_, message));
        }
    }
    Some(row.with_status(true, "", ""))
}

/// A condition's status as a boolean. `None` for `Unknown`.
fn parse_status(status: &str) -> Option<bool> {
    status.to_ascii_lowercase().parse().ok()
}
