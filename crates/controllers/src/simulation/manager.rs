//! The manager: the real planners, with the guarantees of the controller runner and no others.

use super::{
    server::{Clock, Server},
    world::{World, Write},
};
use crate::{
    fixtures::now,
    machine_deployment::{self, observe::ObservedSet},
    machine_set::{self, observe::Owner, template::new_machine},
    metadata::uid_of,
    ownership::is_controlled_by,
    report::count,
};
use fastrand::Rng;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use slipway_api::v1beta1::{Machine, MachineDeployment, MachineSet};
use std::{collections::VecDeque, sync::Arc};

/// Makes the planners take one limit to be one higher than it is, to show that the checks work.
#[derive(Clone, Copy)]
pub(super) enum PlantedBug {
    OneMoreSurge,
    OneMoreUnavailable,
}

/// How far each kind's cache has come.
#[derive(Clone, Copy, Default)]
struct Caches {
    deployments: Clock,
    sets: Clock,
    machines: Clock,
}

impl Caches {
    fn oldest(&self) -> Clock {
        self.deployments.min(self.sets).min(self.machines)
    }
}

/// One reconcile after another, of the deployment or of its sets. Those sets are one group, so one
/// worker serves them all.
#[derive(Default)]
struct Worker {
    unsent: VecDeque<Write>,
    /// How far the slowest cache had come when it planned those writes.
    planned_from: Clock,
    /// What the caches must reach before it plans again: its own last writes.
    awaited: Caches,
}

impl Worker {
    /// Returns whether the server accepted the write.
    fn send(&mut self, write: Write, world: &mut World) -> Result<bool, String> {
        let is_for_set = write.is_for_set();
        if !world.apply(write, self.planned_from)? {
            return Ok(false);
        }
        if is_for_set {
            self.awaited.sets = world.server.clock;
        } else {
            self.awaited.machines = world.server.clock;
        }
        Ok(true)
    }

    fn sees_own_writes(&self, caches: Caches) -> bool {
        caches.sets >= self.awaited.sets && caches.machines >= self.awaited.machines
    }
}

/// The index of the deployment's worker. The other is that of the sets.
const DEPLOYMENT_WORKER: usize = 0;

pub(super) struct Manager {
    caches: Caches,
    workers: [Worker; 2],
    bug: Option<PlantedBug>,
}

impl Manager {
    pub(super) fn new(bug: Option<PlantedBug>) -> Self {
        Self {
            caches: Caches::default(),
            workers: Default::default(),
            bug,
        }
    }

    /// Forgets all unsent writes, and starts again with fresh caches.
    pub(super) fn restart(&mut self, server: &Server) {
        self.caches = Caches {
            deployments: server.clock,
            sets: server.clock,
            machines: server.clock,
        };
        self.workers = Default::default();
    }

    /// Each cache stays where it is, advances some of the way, or catches up.
    pub(super) fn receive_events(&mut self, server: &Server, random: &mut Rng) {
        let caches = &mut self.caches;
        for cache in [
            &mut caches.deployments,
            &mut caches.sets,
            &mut caches.machines,
        ] {
            let partway = random.usize(*cache..=server.clock);
            match random.usize(0..3) {
                0 => {}
                1 => *cache = partway,
                _ => *cache = server.clock,
            }
        }
    }

    /// One worker makes a plan, or sends the next write of its plan.
    pub(super) fn step(&mut self, world: &mut World, random: &mut Rng) -> Result<(), String> {
        let index = random.usize(0..self.workers.len());
        let worker = &mut self.workers[index];

        if let Some(write) = worker.unsent.pop_front() {
            let is_refused = random.u8(0..12) == 0;
            let is_reply_lost = random.u8(0..12) == 0;
            let is_accepted = !is_refused && worker.send(write, world)?;
            // A reconcile ends at the first write that it does not know to have succeeded.
            if !is_accepted || is_reply_lost {
                worker.unsent.clear();
            }
        } else if worker.sees_own_writes(self.caches) {
            let server = &world.server;
            let any_set = random.choice(server.sets.at(self.caches.sets).values());
            let writes = if index == DEPLOYMENT_WORKER {
                self.plan_deployment(server)
            } else if let Some(set) = any_set {
                self.plan_set(set, server, random)
            } else {
                Vec::new()
            };
            self.workers[index].unsent = writes.into();
            self.workers[index].planned_from = self.caches.oldest();
        }
        Ok(())
    }

    /// Reconciles each object once, with fresh caches and no faults. Returns how many writes were
    /// planned.
    pub(super) fn reconcile_all(
        &mut self,
        world: &mut World,
        random: &mut Rng,
    ) -> Result<usize, String> {
        let set_names: Vec<String> = world.server.sets.now().keys().cloned().collect();

        self.restart(&world.server);
        let writes = self.plan_deployment(&world.server);
        let mut planned = writes.len();
        apply_all(writes, world)?;

        for name in set_names {
            self.restart(&world.server);
            if let Some(set) = world.server.sets.now().get(&name) {
                let writes = self.plan_set(set, &world.server, random);
                planned += writes.len();
                apply_all(writes, world)?;
            }
        }
        Ok(planned)
    }

    fn plan_deployment(&self, server: &Server) -> Vec<Write> {
        let all_sets = self.cached_sets(server);
        let mut sets = Vec::new();
        for set in &all_sets {
            let machines = self.cached_machines(set, server);
            sets.push(ObservedSet::new(set.clone(), machines, now()));
        }
        let observed = machine_deployment::observe::Observed {
            deployment: self.cached_deployment(server),
            sets,
            all_sets,
            class: None,
            skew: None,
            is_paused: false,
        };
        let plan = machine_deployment::plan::plan(&observed, now());

        let mut writes = Vec::new();
        for (observed, desired) in plan.updates {
            writes.push(Write::UpdateSet(observed, desired));
        }
        if let Some(set) = plan.create {
            writes.push(Write::CreateSet(set));
        }
        for set in plan.deletes {
            writes.push(Write::DeleteSet(set));
        }
        writes
    }

    fn plan_set(&self, set: &Arc<MachineSet>, server: &Server, random: &mut Rng) -> Vec<Write> {
        let owner = Owner {
            deployment: self.cached_deployment(server),
            sets: self.cached_sets(server),
            machines: self.count_cached_machines(server),
        };
        let observed = machine_set::observe::Observed {
            set: set.clone(),
            machines: self.cached_machines(set, server),
            orphans: Vec::new(),
            left_behind: Vec::new(),
            described: Default::default(),
            skew: None,
            owner: Some(owner),
            is_paused: false,
        };
        let plan = machine_set::plan::plan(&observed, now());

        let mut writes = Vec::new();
        for machine in plan.deletes {
            writes.push(Write::DeleteMachine(machine));
        }
        for _ in 0..plan.creates {
            writes.push(Write::CreateMachine(new_machine(set, random)));
        }
        for (observed, desired) in plan.updates {
            writes.push(Write::UpdateMachine(observed, desired));
        }

        // Of a set's status, the deployment's plan reads only the observed generation.
        let mut reported = MachineSet::clone(set);
        reported.status.get_or_insert_default().observed_generation = set.metadata.generation;
        if reported.status != set.status {
            writes.push(Write::UpdateSet(set.clone(), reported));
        }
        writes
    }

    fn cached_sets(&self, server: &Server) -> Vec<Arc<MachineSet>> {
        server.sets.at(self.caches.sets).values().cloned().collect()
    }

    fn cached_machines(&self, set: &MachineSet, server: &Server) -> Vec<Arc<Machine>> {
        let machines = server.machines.at(self.caches.machines).values();
        machines
            .filter(|machine| is_controlled_by(machine.as_ref(), uid_of(set)))
            .cloned()
            .collect()
    }

    /// How many Machines the cached sets have.
    fn count_cached_machines(&self, server: &Server) -> i32 {
        let mut machines = 0;
        for set in self.cached_sets(server) {
            machines += self.cached_machines(&set, server).len();
        }
        count(machines)
    }

    /// The deployment as the planners see it, which is where a bug is planted.
    fn cached_deployment(&self, server: &Server) -> Arc<MachineDeployment> {
        let mut deployment = server.deployment_at(self.caches.deployments).clone();
        if let Some(bug) = self.bug {
            let strategy = &mut Arc::make_mut(&mut deployment).spec.strategy;
            let limits = strategy.rolling_update.get_or_insert_default();
            let limit = match bug {
                PlantedBug::OneMoreSurge => &mut limits.max_surge,
                PlantedBug::OneMoreUnavailable => &mut limits.max_unavailable,
            };
            if let Some(IntOrString::Int(count)) = limit {
                *count += 1;
            }
        }
        deployment
    }
}

/// Applies writes that were planned from the server's present state.
fn apply_all(writes: Vec<Write>, world: &mut World) -> Result<(), String> {
    let planned_from = world.server.clock;
    for write in writes {
        world.apply(write, planned_from)?;
    }
    Ok(())
}
