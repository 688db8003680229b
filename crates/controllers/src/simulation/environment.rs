//! What the controllers do not control: the user, and the servers.

use super::{invariants::is_built_from, server::is_available, world::World};
use crate::{fixtures::*, metadata::is_deleting};
use fastrand::Rng;
use kube::ResourceExt;
use serde_json::{from_value, json};
use slipway_api::{
    v1beta1::{Machine, MachineDeployment, Strategy},
    well_known::{annotation, condition::READY},
};
use slipway_core::Condition;
use std::sync::Arc;

pub(super) fn first_deployment(random: &mut Rng) -> MachineDeployment {
    let mut deployment: MachineDeployment = object("md", pool(random.i32(1..6), "0"));
    deployment.spec.strategy = strategy(random);
    deployment.spec.delete_policy = random
        .choice(["Random", "Newest", "Oldest"])
        .map(str::to_owned);
    deployment
}

fn strategy(random: &mut Rng) -> Strategy {
    let (surge, unavailable) = match random.u8(0..8) {
        0 => return from_value(json!({"type": "OnDelete"})).unwrap(),
        1 => return Strategy::default(),
        2 => (json!("25%"), json!("25%")),
        3 => (json!(0), json!("10%")),
        4 => (json!(0), json!(random.i32(1..3))),
        _ => (json!(random.i32(1..4)), json!(random.i32(0..3))),
    };
    from_value(json!({"rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable}}))
        .unwrap()
}

/// Picks one of only a few versions, so that some edits are rollbacks.
pub(super) fn edit_template(world: &mut World, random: &mut Rng) {
    let version = random.u8(0..4).to_string();
    world
        .server
        .edit_spec(|spec| spec.template.spec.version = Some(version));
}

pub(super) fn user_acts(world: &mut World, random: &mut Rng) {
    let machine = any_machine(world, random, |machine| !is_deleting(machine));
    let server = &mut world.server;
    match (random.u8(0..10), machine) {
        (0 | 1, _) => server.edit_spec(|spec| spec.replicas = Some(random.i32(0..8))),
        (2, _) => server.edit_spec(|spec| spec.strategy = strategy(random)),
        (3, _) => server.edit_spec(|spec| spec.paused = Some(!spec.is_paused())),
        (4, _) => edit_node_label(world, random),
        (5, Some(machine)) => delete(world, &machine),
        (6, Some(machine)) => mark_and_scale_down(world, &machine),
        (7, _) => restart_rollout(world),
        _ => edit_template(world, random),
    }
}

/// An edit that applies in place, and replaces no Machine.
fn edit_node_label(world: &mut World, random: &mut Rng) {
    let value = random.u8(..).to_string();
    world.server.edit_spec(|spec| {
        spec.template.spec.node.labels.insert("a".to_owned(), value);
    });
}

fn delete(world: &mut World, machine: &Machine) {
    world.server.delete_machine(machine);
    world.note_loss(machine);
}

/// What the cluster autoscaler does to remove one Machine.
fn mark_and_scale_down(world: &mut World, machine: &Machine) {
    world.server.edit_machine(machine, |machine| {
        let key = annotation::DELETE_MACHINE.to_owned();
        machine.annotations_mut().insert(key, "yes".to_owned());
    });
    world.note_loss(machine);
    world
        .server
        .edit_spec(|spec| spec.replicas = Some((spec.replicas() - 1).max(0)));
}

fn restart_rollout(world: &mut World) {
    let stamp = world.server.clock.to_string();
    world.server.edit_spec(|spec| {
        let key = annotation::RESTARTED_AT.to_owned();
        spec.template.metadata.annotations.insert(key, stamp);
    });
}

/// An available Machine becomes unready, or its state becomes unknown.
pub(super) fn machine_breaks(world: &mut World, random: &mut Rng) {
    if let Some(machine) = any_machine(world, random, is_available) {
        let is_ready = if random.bool() { Some(false) } else { None };
        set_ready(world, &machine, is_ready);
        world.note_loss(&machine);
    }
}

pub(super) fn machine_advances(world: &mut World, random: &mut Rng) {
    if let Some(machine) = any_machine(world, random, |machine| !is_available(machine)) {
        advance(world, &machine);
    }
}

/// Does all that a rollout can be waiting for: resumes it, advances every Machine, and deletes the
/// old Machines of an OnDelete rollout.
pub(super) fn heal_all(world: &mut World) {
    if world.server.deployment().spec.is_paused() {
        world.server.edit_spec(|spec| spec.paused = None);
    }
    let machines = world.server.machines.now().clone();
    for machine in machines.values() {
        let spec = &world.server.deployment().spec;
        if !is_available(machine) {
            advance(world, machine);
        } else if spec.strategy.is_on_delete() && !is_built_from(machine, &spec.template) {
            delete(world, machine);
        }
    }
}

/// A deleted Machine goes, and any other becomes ready.
fn advance(world: &mut World, machine: &Machine) {
    if is_deleting(machine) {
        let server = &mut world.server;
        server
            .machines
            .remove(&mut server.clock, &machine.name_any());
    } else {
        set_ready(world, machine, Some(true));
    }
}

fn set_ready(world: &mut World, machine: &Machine, is_ready: Option<bool>) {
    let ready = Condition::new(READY, is_ready, "", "");
    world.server.edit_machine(machine, |machine| {
        let status = machine.status.get_or_insert_default();
        status.conditions.set(ready, None, at(0));
    });
}

fn any_machine(
    world: &World,
    random: &mut Rng,
    matches: impl Fn(&Machine) -> bool,
) -> Option<Arc<Machine>> {
    let machines = world.server.machines.now().values();
    let candidates: Vec<&Arc<Machine>> = machines.filter(|machine| matches(machine)).collect();
    random.choice(candidates).cloned()
}
