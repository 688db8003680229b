//! What the controllers do not control: the user, and the servers.

use super::{
    judge::{is_available, is_built_from},
    server::Server,
};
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

/// One of a few versions, so that some edits are rollbacks.
pub(super) fn edit_template(server: &mut Server, random: &mut Rng) {
    server.edit_deployment(|it| it.spec.template.spec.version = Some(random.u8(0..4).to_string()));
}

pub(super) fn user_acts(server: &mut Server, random: &mut Rng) {
    let machine = any_machine(server, random, |machine| !is_deleting(machine));
    match (random.u8(0..10), machine) {
        (0 | 1, _) => server.edit_deployment(|it| it.spec.replicas = Some(random.i32(0..8))),
        (2, _) => server.edit_deployment(|it| it.spec.strategy = strategy(random)),
        (3, _) => server.edit_deployment(|it| it.spec.paused = Some(!it.spec.is_paused())),
        (4, _) => server.edit_deployment(|it| {
            drop(
                it.spec
                    .template
                    .spec
                    .node
                    .labels
                    .insert("a".into(), random.u8(..).to_string()),
            )
        }),
        (5, Some(machine)) => {
            server.delete_machine(&machine);
            server.judge.note_loss(server.clock, &machine);
        }
        (6, Some(machine)) => {
            server.edit_machine(&machine, |it| {
                drop(
                    it.annotations_mut()
                        .insert(annotation::DELETE_MACHINE.into(), "yes".into()),
                )
            });
            server.judge.note_loss(server.clock, &machine);
            server.edit_deployment(|it| it.spec.replicas = Some((it.spec.replicas() - 1).max(0)));
        }
        (7, _) => {
            let stamp = server.clock.to_string();
            server.edit_deployment(|it| {
                drop(
                    it.spec
                        .template
                        .metadata
                        .annotations
                        .insert(annotation::RESTARTED_AT.into(), stamp),
                )
            });
        }
        _ => edit_template(server, random),
    }
}

pub(super) fn machine_breaks(server: &mut Server, random: &mut Rng) {
    if let Some(machine) = any_machine(server, random, is_available) {
        set_ready(server, &machine, random.bool().then_some(false));
        server.judge.note_loss(server.clock, &machine);
    }
}

pub(super) fn machine_advances(server: &mut Server, random: &mut Rng) {
    any_machine(server, random, |machine| !is_available(machine))
        .into_iter()
        .for_each(|machine| advance(server, &machine));
}

pub(super) fn mend_everything(server: &mut Server) {
    if server.deployment().spec.is_paused() {
        server.edit_deployment(|it| it.spec.paused = None);
    }
    for machine in server.machines.now().clone().values() {
        let spec = &server.deployment().spec;
        if !is_available(machine) {
            advance(server, machine);
        } else if spec.strategy.is_on_delete() && !is_built_from(machine, &spec.template) {
            server.delete_machine(machine);
            server.judge.note_loss(server.clock, machine);
        }
    }
}

fn advance(server: &mut Server, machine: &Machine) {
    match is_deleting(machine) {
        true => server
            .machines
            .remove(&mut server.clock, &machine.name_any()),
        false => set_ready(server, machine, Some(true)),
    }
}

fn set_ready(server: &mut Server, machine: &Machine, is_ready: Option<bool>) {
    let ready = Condition::new(READY, is_ready, "", "");
    server.edit_machine(machine, |it| {
        it.status
            .get_or_insert_default()
            .conditions
            .set(ready, None, at(0))
    });
}

fn any_machine(
    server: &Server,
    random: &mut Rng,
    fits: impl Fn(&Machine) -> bool,
) -> Option<Arc<Machine>> {
    random.choice(Vec::from_iter(
        server
            .machines
            .now()
            .values()
            .filter(|machine| fits(machine))
            .cloned(),
    ))
}
