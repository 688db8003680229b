//! Works out the conditions of objects that another controller runs.
//!
//! Such a controller knows only v1alpha1. It reports replica counts and a `nodeRef`, but none of
//! the conditions that the other models read. They are filled in here, in memory only.

use jiff::Timestamp;
use kube::{Resource, ResourceExt};
use slipway_api::{
    v1beta1::{Machine, MachineDeployment, MachineSet},
    well_known::{annotation, condition::READY, label, phase},
};
use slipway_controllers::provider::Node;
use slipway_core::{Condition, Conditions};
use std::collections::BTreeMap;

/// The Nodes of the cluster that the objects are in, by name.
pub(crate) type Nodes = BTreeMap<String, Node>;

/// Whether another controller has written the Machine's status. Ours always records a generation.
pub(crate) fn runs_elsewhere(machine: &Machine) -> bool {
    let status = machine.status.as_ref();
    status
        .is_some_and(|status| status.observed_generation.is_none() && status.conditions.is_empty())
}

/// Whether another controller has written the deployment's status, which then has no conditions.
pub fn is_rolled_out_elsewhere(deployment: &MachineDeployment) -> bool {
    let status = deployment.status.as_ref();
    status.is_some_and(|status| is_bare(status.observed_generation, &status.conditions))
}

fn is_bare(observed_generation: Option<i64>, conditions: &Conditions) -> bool {
    observed_generation > Some(0) && conditions.is_empty()
}

/// Takes the Machine's readiness from its Node. `nodes` is `None` if they may not be read.
///
/// The copy of the Node's conditions in the status is of no use: Kubermatic's controller sets
/// `Ready` there once, and never takes it back.
pub(crate) fn complete_machine(machine: &mut Machine, nodes: Option<&Nodes>) {
    if !runs_elsewhere(machine) {
        return;
    }
    ignore_pause(machine);
    let generation = machine.metadata.generation;
    let is_deleting = machine.metadata.deletion_timestamp.is_some();
    let may_be_remote = machine.labels().contains_key(label::CLUSTER_NAME);
    let status = machine.status.get_or_insert_default();

    let name = status.node_name().map(str::to_owned);
    let node = name.as_ref().and_then(|name| nodes?.get(name));
    let ready = match (&name, node) {
        (None, _) => not_ready("WaitingForNode", "it has no Node yet"),
        (_, Some(node)) if node.is_ready() => Condition::new(READY, true, "NodeReady", ""),
        (_, Some(_)) => not_ready("NodeNotReady", "its Node is not ready"),
        _ if nodes.is_none() => unknown("you may not list Nodes"),
        _ if may_be_remote => unknown("its Node is not in this cluster"),
        _ => not_ready("NodeNotFound", "its Node is gone"),
    };
    let implied_phase = if is_deleting {
        phase::DELETING
    } else if status.has_failed() {
        phase::FAILED
    } else if name.is_some() {
        phase::RUNNING
    } else {
        phase::PROVISIONING
    };

    status.node_conditions = node.map_or(Vec::new(), |node| node.status.conditions.clone());
    status.phase.get_or_insert(implied_phase.to_owned());
    status.observed_generation = generation;
    set_ready(&mut status.conditions, ready, generation);
}

pub(crate) fn complete_set(set: &mut MachineSet) {
    let desired = set.spec.replicas();
    let Some(status) = &mut set.status else {
        return;
    };
    if !is_bare(status.observed_generation, &status.conditions) {
        return;
    }
    let ready = match status.failure_message.as_deref() {
        None | Some("") => pool_readiness(desired, status.replicas, status.available_replicas),
        Some(message) => not_ready("Failed", message),
    };
    set_ready(&mut status.conditions, ready, status.observed_generation);
    ignore_pause(set);
}

/// Fills in the `Ready` condition of a deployment that [another controller
/// runs](is_rolled_out_elsewhere), and how many of its Machines are being deleted. That controller
/// stops counting a Machine as soon as its drain begins.
///
/// `machines` may include those of other deployments in the namespace.
pub fn complete_deployment(deployment: &mut MachineDeployment, machines: &[Machine]) {
    if !is_rolled_out_elsewhere(deployment) {
        return;
    }
    ignore_pause(deployment);
    let spec = &deployment.spec;
    let deleting = machines.iter().filter(|machine| {
        machine.metadata.deletion_timestamp.is_some() && spec.selector.matches(machine.labels())
    });
    let status = deployment.status.get_or_insert_default();
    status.deleting_replicas = deleting.count().try_into().ok();

    let desired = spec.replicas();
    let updated = status.updated_replicas.unwrap_or(0);
    let ready = if status.replicas.unwrap_or(0) > updated {
        let message = format!("{updated} of {desired} Machines are up to date");
        not_ready("RollingOut", &message)
    } else {
        pool_readiness(desired, status.replicas, status.available_replicas)
    };
    set_ready(&mut status.conditions, ready, status.observed_generation);
}

fn pool_readiness(desired: i32, existing: Option<i32>, available: Option<i32>) -> Condition {
    let existing = existing.unwrap_or(0);
    let available = available.unwrap_or(0);
    if existing < desired {
        not_ready(
            "ScalingUp",
            &format!("{existing} of {desired} Machines exist"),
        )
    } else if existing > desired {
        let message = format!("{existing} Machines exist, and it wants {desired}");
        not_ready("ScalingDown", &message)
    } else if available < desired {
        let message = format!("{available} of {desired} Machines are available");
        not_ready("WaitingForMachines", &message)
    } else {
        Condition::new(READY, true, "Ready", "")
    }
}

/// The annotation means nothing to the other controller, so it explains no wait.
fn ignore_pause(object: &mut impl Resource) {
    object.annotations_mut().remove(annotation::PAUSED);
}

fn not_ready(reason: &str, message: &str) -> Condition {
    Condition::new(READY, false, reason, message)
}

fn unknown(message: &str) -> Condition {
    Condition::new(READY, None, "NodeUnknown", message)
}

/// When the condition last changed is not known, and no model reads that.
fn set_ready(conditions: &mut Conditions, ready: Condition, generation: Option<i64>) {
    conditions.set(ready, generation, Timestamp::UNIX_EPOCH);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        fixtures::{condition, deleted, merged, object, pool},
        rollout::{Progress, progress},
    };
    use serde_json::{Value, json};

    #[test]
    fn a_machine_is_as_ready_as_its_node_whatever_its_status_says() {
        let node = |status| json!({"status": {"conditions": [condition("Ready", status, "")]}});
        let nodes = Nodes::from([
            ("up".to_owned(), object("up", node("True"))),
            ("down".to_owned(), object("down", node("Unknown"))),
        ]);
        let on = |name| {
            let stale = [condition("Ready", "True", "")];
            json!({"status": {"nodeRef": {"name": name}, "nodeConditions": stale}})
        };
        let labelled = json!({"metadata": {"labels": {label::CLUSTER_NAME: "far"}}});
        for (fields, nodes, expected) in [
            (on("up"), Some(&nodes), Some("NodeReady")),
            (on("down"), Some(&nodes), Some("NodeNotReady")),
            (on("gone"), Some(&nodes), Some("NodeNotFound")),
            (
                merged(on("gone"), labelled),
                Some(&nodes),
                Some("NodeUnknown"),
            ),
            (on("up"), None, Some("NodeUnknown")),
            (json!({"status": {}}), None, Some("WaitingForNode")),
            (json!({"status": {"observedGeneration": -1}}), None, None),
        ] {
            let mut machine: Machine = object("m", fields.clone());
            complete_machine(&mut machine, nodes);
            let conditions = machine.status.unwrap().conditions;
            let reason = conditions.get(READY).map(|ready| ready.reason.as_str());
            assert_eq!(reason, expected, "{fields}");
        }
    }

    #[test]
    fn a_rollout_is_done_once_the_counts_are_right_and_the_old_machines_are_gone() {
        let leaving = |pool| {
            let labels = json!({"metadata": {"labels": {"pool": pool}}});
            vec![object("m", merged(deleted(), labels))]
        };
        for ([replicas, updated, available], machines, reason, is_done) in [
            ([2, 2, 2], vec![], "Ready", true),
            ([2, 2, 2], leaving("other"), "Ready", true),
            ([2, 2, 2], leaving("a"), "Ready", false),
            ([3, 1, 2], vec![], "RollingOut", false),
            ([1, 1, 1], vec![], "ScalingUp", false),
            ([3, 3, 3], vec![], "ScalingDown", false),
            ([2, 2, 1], vec![], "WaitingForMachines", false),
        ] {
            let status: Value = json!({"status": {
                "observedGeneration": 1,
                "replicas": replicas,
                "updatedReplicas": updated,
                "availableReplicas": available,
            }});
            let mut deployment = object("d", merged(pool(2, "1.0.0"), status.clone()));
            complete_deployment(&mut deployment, &machines);
            let conditions = &deployment.status.as_ref().unwrap().conditions;
            assert_eq!(conditions.get(READY).unwrap().reason, reason, "{status}");
            let progress = progress(&deployment, 0).unwrap();
            assert_eq!(progress == Progress::Done, is_done, "{status}");
        }
    }
}
