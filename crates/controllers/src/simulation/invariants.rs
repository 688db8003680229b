//! The rollout's bounds, worked out apart from the planners and checked on the server's true state.
//!
//! Only a creation raises the number of Machines, and the controllers lower the number of available
//! ones only by a deletion. So checking those writes checks every step. A controller cannot know of
//! an edit or a breakdown that has not reached its caches, so each write is checked against the
//! loosest limit that has been in force since the state that it was planned from.

use super::server::{Clock, Objects, Server, is_available};
use crate::{
    metadata::{is_deleting, uid_of},
    ownership::{controller_of, is_controlled_by},
    report::count,
};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::ResourceExt;
use slipway_api::{
    v1beta1::{Machine, MachineDeployment, MachineSet, MachineTemplate},
    well_known::annotation::{DELETE_MACHINE, RESTARTED_AT},
};
use std::collections::BTreeMap;

/// Remembers what it takes to tell whether the deletion of a Machine broke `maxUnavailable`.
#[derive(Default)]
pub(super) struct Checker {
    /// When the environment took an available Machine away, or marked one to go.
    losses: Vec<Clock>,
    /// For each set with Machines to delete, the oldest state from which the deployment shrank it.
    shrinks: BTreeMap<String, Clock>,
    /// How many Machines the controllers have deleted.
    pub(super) deletions: usize,
}

impl Checker {
    pub(super) fn note_loss(&mut self, clock: Clock, machine: &Machine) {
        if is_available(machine) {
            self.losses.push(clock);
        }
    }

    pub(super) fn note_shrink(&mut self, set: &MachineSet, planned_from: Clock) {
        self.shrinks
            .entry(uid_of(set).to_owned())
            .or_insert(planned_from);
    }

    /// A shrink is over once the set has acted on it and has no Machine too many.
    pub(super) fn forget_finished_shrinks(&mut self, server: &Server) {
        for set in server.sets.now().values() {
            let uid = uid_of(&**set);
            let machines = server.machines.now().values().map(|machine| &**machine);
            let active = machines
                .filter(|machine| is_controlled_by(*machine, uid) && !is_deleting(*machine));
            let has_acted = set
                .status
                .as_ref()
                .is_some_and(|status| status.observed_generation == set.metadata.generation);
            if has_acted && count(active.count()) <= set.spec.replicas() {
                self.shrinks.remove(uid);
            }
        }
    }

    pub(super) fn check_deletion(
        &mut self,
        server: &Server,
        deleted: &Machine,
    ) -> Result<(), String> {
        self.deletions += 1;
        if deleted.annotations().contains_key(DELETE_MACHINE) {
            self.note_loss(server.clock, deleted);
            return Ok(());
        }
        if !is_available(deleted) {
            return Ok(());
        }

        let set = &controller_of(deleted).unwrap().uid;
        let Some(&planned_from) = self.shrinks.get(set) else {
            return Err("a set deleted a Machine without having been shrunk".to_owned());
        };
        let states = server.deployments.since(planned_from);
        let limit = states
            .map(|state| bounds(state).min_available)
            .min()
            .unwrap();
        // A Machine that was down when its deletion was planned may have come up since.
        let floor = limit.min(count_available(server.machines.at(planned_from)));

        let left = count_available(server.machines.now());
        let losses_since = self.losses.iter().filter(|clock| **clock > planned_from);
        if left + count(losses_since.count()) < floor {
            return Err(format!(
                "{left} Machines are left available, fewer than {floor}"
            ));
        }
        Ok(())
    }
}

pub(super) fn check_creation(server: &Server, planned_from: Clock) -> Result<(), String> {
    let states = server.deployments.since(planned_from);
    let ceiling = states.map(|state| bounds(state).max_total).max().unwrap();
    let total = count(server.machines.now().len());
    if total > ceiling {
        return Err(format!("{total} Machines exist, more than {ceiling}"));
    }
    Ok(())
}

pub(super) fn check_set_creation(server: &Server, new: &MachineSet) -> Result<(), String> {
    for set in server.sets.now().values() {
        if Build::of_template(&set.spec.template) == Build::of_template(&new.spec.template) {
            return Err("a second set was made for one template".to_owned());
        }
    }
    Ok(())
}

pub(super) fn check_set_deletion(server: &Server, set: &MachineSet) -> Result<(), String> {
    for machine in server.machines.now().values() {
        if is_controlled_by(&**machine, uid_of(set)) && is_available(machine) {
            return Err("a set was deleted with an available Machine in it".to_owned());
        }
    }
    Ok(())
}

/// Checks that the rollout is complete, and that the old sets are trimmed to the default history.
pub(super) fn check_converged(server: &Server) -> Result<(), String> {
    let spec = &server.deployment().spec;
    let machines = server.machines.now();
    let is_finished = machines.values().all(|machine| {
        is_available(machine)
            && machine.spec == spec.template.spec
            && is_built_from(machine, &spec.template)
    });

    let total = count(machines.len());
    let wanted = spec.replicas();
    let sets = server.sets.now().len();
    if is_finished && total == wanted && sets <= 2 {
        return Ok(());
    }
    Err(format!(
        "it settled at {total} of {wanted} Machines in {sets} sets, finished: {is_finished}"
    ))
}

/// The two things that the simulated user changes to replace servers.
#[derive(PartialEq)]
struct Build<'a> {
    version: Option<&'a String>,
    restarted_at: Option<&'a String>,
}

impl<'a> Build<'a> {
    fn of_template(template: &'a MachineTemplate) -> Self {
        Self {
            version: template.spec.version.as_ref(),
            restarted_at: template.metadata.annotations.get(RESTARTED_AT),
        }
    }
}

pub(super) fn is_built_from(machine: &Machine, template: &MachineTemplate) -> bool {
    let build = Build {
        version: machine.spec.version.as_ref(),
        restarted_at: machine.annotations().get(RESTARTED_AT),
    };
    build == Build::of_template(template)
}

fn count_available(machines: &Objects<Machine>) -> i32 {
    count(
        machines
            .values()
            .filter(|machine| is_available(machine))
            .count(),
    )
}

struct Bounds {
    max_total: i32,
    min_available: i32,
}

fn bounds(deployments: &Objects<MachineDeployment>) -> Bounds {
    let spec = &deployments.values().next().unwrap().spec;
    let replicas = spec.replicas.unwrap();
    let limits = spec.strategy.rolling_update.clone().unwrap_or_default();
    let surge = limits
        .max_surge
        .map_or(1.0, |limit| resolve(&limit, replicas));
    let unavailable = limits
        .max_unavailable
        .map_or(0.0, |limit| resolve(&limit, replicas));

    let surge = surge.ceil() as i32;
    let mut unavailable = unavailable.floor() as i32;
    // With both at zero no rollout could move, so one Machine may then be unavailable.
    if surge == 0 && unavailable == 0 {
        unavailable = 1;
    }
    Bounds {
        max_total: replicas + surge,
        min_available: replicas - unavailable,
    }
}

/// A count or a percentage as a number of Machines, before rounding.
fn resolve(limit: &IntOrString, replicas: i32) -> f64 {
    match limit {
        IntOrString::Int(count) => f64::from(*count),
        IntOrString::String(text) => {
            let percent: f64 = text.trim_end_matches('%').parse().unwrap();
            percent * f64::from(replicas) / 100.0
        }
    }
}
