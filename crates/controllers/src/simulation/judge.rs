//! The bounds, worked out apart from the planners, and held against the server's true state.
//!
//! Only a creation raises the number of Machines, and only a deletion of ours takes an available one. So judging those
//! judges every step. A controller cannot know of an edit or a breakdown that has not reached it yet, so each write is
//! held to the loosest limit that has been in force since the view that decided it.

use super::server::{Clock, Objects, Server};
use crate::{
    metadata::{is_deleting, uid_of},
    ownership::controller_of,
};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::ResourceExt;
use slipway_api::{
    v1beta1::{Machine, MachineDeployment, MachineSet, MachineSpec, MachineTemplate},
    well_known::{annotation, condition},
};
use std::collections::BTreeMap;

#[derive(Default)]
pub(super) struct Judge {
    /// When the outside took an available Machine away, or marked one to go.
    losses: Vec<Clock>,
    /// For each set with Machines to delete, the oldest view from which the deployment shrank it.
    shrinks: BTreeMap<String, Clock>,
    pub(super) deletions: usize,
}

impl Judge {
    pub(super) fn note_loss(&mut self, clock: Clock, machine: &Machine) {
        self.losses.extend(is_available(machine).then_some(clock));
    }

    pub(super) fn note_shrink(&mut self, set: &MachineSet, basis: Clock) {
        self.shrinks.entry(uid_of(set).to_owned()).or_insert(basis);
    }
}

pub(super) fn is_available(machine: &Machine) -> bool {
    !is_deleting(machine)
        && machine
            .status
            .as_ref()
            .is_some_and(|status| status.conditions.is_true(condition::READY))
}

/// The two things that the user changes to replace servers: the version, and the stamp of a restart.
fn build<'a>(
    spec: &'a MachineSpec,
    annotations: &'a BTreeMap<String, String>,
) -> [Option<&'a String>; 2] {
    [
        spec.version.as_ref(),
        annotations.get(annotation::RESTARTED_AT),
    ]
}

fn build_of(template: &MachineTemplate) -> [Option<&String>; 2] {
    build(&template.spec, &template.metadata.annotations)
}

pub(super) fn is_built_from(machine: &Machine, template: &MachineTemplate) -> bool {
    build(&machine.spec, machine.annotations()) == build_of(template)
}

fn available(machines: &Objects<Machine>) -> i32 {
    machines
        .values()
        .filter(|machine| is_available(machine))
        .count() as i32
}

fn owner(machine: &Machine) -> &str {
    &controller_of(machine).unwrap().uid
}

/// Replicas plus maxSurge, and replicas minus maxUnavailable.
fn bounds(deployments: &Objects<MachineDeployment>) -> (i32, i32) {
    let spec = &deployments.values().next().unwrap().spec;
    let replicas = spec.replicas.unwrap();
    let pace = spec.strategy.rolling_update.clone().unwrap_or_default();
    let resolve = |limit, default, round: fn(f64) -> f64| match limit {
        None => default,
        Some(IntOrString::Int(count)) => count,
        Some(IntOrString::String(text)) => {
            round(text.trim_end_matches('%').parse::<f64>().unwrap() * f64::from(replicas) / 100.0)
                as i32
        }
    };
    match (
        resolve(pace.max_surge, 1, f64::ceil),
        resolve(pace.max_unavailable, 0, f64::floor),
    ) {
        (0, 0) => (replicas, replicas - 1),
        (surge, unavailable) => (replicas + surge, replicas - unavailable),
    }
}

pub(super) fn check_creation(server: &Server, basis: Clock) -> Result<(), String> {
    let ceiling = server
        .deployments
        .since(basis)
        .map(|state| bounds(state).0)
        .max()
        .unwrap();
    let total = server.machines.now().len() as i32;
    if total > ceiling {
        Err(format!("{total} Machines exist, more than {ceiling}"))
    } else {
        Ok(())
    }
}

pub(super) fn check_deletion(server: &mut Server, deleted: &Machine) -> Result<(), String> {
    server.judge.deletions += 1;
    if deleted
        .annotations()
        .contains_key(annotation::DELETE_MACHINE)
    {
        server.judge.note_loss(server.clock, deleted);
        return Ok(());
    } else if !is_available(deleted) {
        return Ok(());
    }
    let basis = *server
        .judge
        .shrinks
        .get(owner(deleted))
        .ok_or("a set deleted a Machine without having been shrunk")?;
    let floor = server
        .deployments
        .since(basis)
        .map(|state| bounds(state).1)
        .min()
        .unwrap();
    // A Machine that was down when its fate was decided may have come up just before it was deleted.
    let floor = floor.min(available(server.machines.at(basis)));
    let left = available(server.machines.now());
    let excused = server
        .judge
        .losses
        .iter()
        .filter(|clock| **clock > basis)
        .count() as i32;
    if left + excused < floor {
        Err(format!(
            "{left} Machines are left available, fewer than {floor}"
        ))
    } else {
        Ok(())
    }
}

pub(super) fn check_set_creation(server: &Server, new: &MachineSet) -> Result<(), String> {
    let is_twin = server
        .sets
        .now()
        .values()
        .any(|set| build_of(&set.spec.template) == build_of(&new.spec.template));
    if is_twin {
        Err("a second set was made for one template".to_owned())
    } else {
        Ok(())
    }
}

pub(super) fn check_set_deletion(server: &Server, set: &MachineSet) -> Result<(), String> {
    let is_in_use = server
        .machines
        .now()
        .values()
        .any(|machine| owner(machine) == uid_of(set) && is_available(machine));
    if is_in_use {
        Err("a set was deleted with an available Machine in it".to_owned())
    } else {
        Ok(())
    }
}

/// A shrink is over once the set has acted on it and has no Machine too many.
pub(super) fn forget_finished_shrinks(server: &mut Server) {
    for set in server.sets.now().values() {
        let machines = server
            .machines
            .now()
            .values()
            .filter(|it| owner(it) == uid_of(&**set) && !is_deleting(&***it));
        let has_acted = set
            .status
            .as_ref()
            .is_some_and(|status| status.observed_generation == set.metadata.generation);
        if has_acted && machines.count() as i32 <= set.spec.replicas() {
            server.judge.shrinks.remove(uid_of(&**set));
        }
    }
}

pub(super) fn check_settled(server: &Server) -> Result<(), String> {
    let spec = &server.deployment().spec;
    let machines = server.machines.now();
    let is_finished = machines.values().all(|machine| {
        is_available(machine)
            && machine.spec == spec.template.spec
            && is_built_from(machine, &spec.template)
    });
    match (machines.len() as i32, server.sets.now().len()) {
        (total, ..=2) if is_finished && total == spec.replicas() => Ok(()),
        (total, sets) => Err(format!(
            "it settled at {total} of {} Machines in {sets} sets, finished: {is_finished}",
            spec.replicas()
        )),
    }
}
