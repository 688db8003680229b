//! The manager: the real planners, with the guarantees that the controller runner gives them and no others.

use super::{
    judge,
    server::{Clock, Server},
};
use crate::{
    fixtures::now,
    machine_deployment::plan as deployments,
    machine_set::{plan as sets, template::new_machine},
    metadata::uid_of,
    ownership::controller_of,
    report::count,
};
use fastrand::Rng;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::ResourceExt;
use slipway_api::v1beta1::{Machine, MachineDeployment, MachineSet};
use std::{collections::VecDeque, sync::Arc};

/// A planted bug: the planners take one of the limits to be one higher than it is.
#[derive(Clone, Copy)]
pub(super) enum Slip {
    None,
    OneMoreSurge,
    OneMoreUnavailable,
}

enum Write {
    CreateSet(MachineSet),
    UpdateSet(Arc<MachineSet>, MachineSet),
    DeleteSet(Arc<MachineSet>),
    CreateMachine(Machine),
    UpdateMachine(Arc<Machine>, Machine),
    DeleteMachine(Arc<Machine>),
}

/// How far each kind's cache has come.
#[derive(Clone, Copy, Default)]
struct Caches {
    deployments: Clock,
    sets: Clock,
    machines: Clock,
}

/// The deployment's controller, or that of its sets, which take turns.
#[derive(Default)]
struct Worker {
    unsent: VecDeque<Write>,
    /// The oldest moment that its plan's view dates from.
    basis: Clock,
    /// What the caches must reach before it runs again: its own last writes.
    awaited: Caches,
}

pub(super) struct Manager {
    caches: Caches,
    workers: [Worker; 2],
    slip: Slip,
}

impl Manager {
    pub(super) fn new(slip: Slip) -> Self {
        Self {
            caches: Caches::default(),
            workers: Default::default(),
            slip,
        }
    }

    pub(super) fn restart(&mut self, server: &Server) {
        self.caches = Caches {
            deployments: server.clock,
            sets: server.clock,
            machines: server.clock,
        };
        self.workers = Default::default();
    }

    pub(super) fn receive_events(&mut self, server: &Server, random: &mut Rng) {
        let Caches {
            deployments,
            sets,
            machines,
        } = &mut self.caches;
        for cache in [deployments, sets, machines] {
            *cache =
                [*cache, random.usize(*cache..=server.clock), server.clock][random.usize(0..3)];
        }
    }

    /// One worker makes a plan, or sends the next write of its plan.
    pub(super) fn step(&mut self, server: &mut Server, random: &mut Rng) -> Result<(), String> {
        let index = random.usize(0..2);
        let worker = &mut self.workers[index];
        let caches = self.caches;
        if let Some(write) = worker.unsent.pop_front() {
            let is_refused = random.u8(0..12) == 0;
            let is_reply_lost = random.u8(0..12) == 0;
            if is_refused || !worker.send(write, server)? || is_reply_lost {
                worker.unsent.clear();
            }
        } else if caches.sets >= worker.awaited.sets && caches.machines >= worker.awaited.machines {
            let set = random
                .choice(server.sets.at(caches.sets).values())
                .filter(|_| index == 1)
                .cloned();
            let unsent = if index == 0 {
                self.plan_deployment(server)
            } else {
                self.plan_set(set, server, random)
            };
            self.workers[index].unsent = unsent;
            self.workers[index].basis = caches.deployments.min(caches.sets).min(caches.machines);
        }
        Ok(())
    }

    /// Reconciles each object once, with fresh caches and no faults. Returns how many writes were planned.
    pub(super) fn reconcile_all(
        &mut self,
        server: &mut Server,
        random: &mut Rng,
    ) -> Result<usize, String> {
        let mut planned = 0;
        for set in [None].into_iter().chain(
            server
                .sets
                .now()
                .keys()
                .cloned()
                .map(Some)
                .collect::<Vec<_>>(),
        ) {
            self.restart(server);
            let writes = match set {
                None => self.plan_deployment(server),
                Some(name) => self.plan_set(server.sets.now().get(&name).cloned(), server, random),
            };
            planned += writes.len();
            let mut worker = Worker {
                basis: server.clock,
                ..Worker::default()
            };
            writes
                .into_iter()
                .try_for_each(|write| worker.send(write, server).map(drop))?;
        }
        Ok(planned)
    }

    fn plan_deployment(&self, server: &Server) -> VecDeque<Write> {
        let neighbours: Vec<_> = server.sets.at(self.caches.sets).values().cloned().collect();
        let sets = neighbours
            .iter()
            .map(|set| (set.clone(), self.machines_of(set, server)))
            .collect();
        let observed = deployments::Observed {
            skew: None,
            deployment: self.deployment(server),
            sets,
            neighbours,
            class: None,
            is_paused: false,
        };
        let plan = deployments::plan(&observed, now());
        let updates = plan
            .updates
            .into_iter()
            .map(|(observed, desired)| Write::UpdateSet(observed, desired));
        updates
            .chain(plan.create.map(Write::CreateSet))
            .chain(plan.deletes.into_iter().map(Write::DeleteSet))
            .collect()
    }

    fn plan_set(
        &self,
        set: Option<Arc<MachineSet>>,
        server: &Server,
        random: &mut Rng,
    ) -> VecDeque<Write> {
        let Some(set) = set else {
            return VecDeque::new();
        };
        let family: Vec<_> = server.sets.at(self.caches.sets).values().cloned().collect();
        let machines = count(
            family
                .iter()
                .map(|set| self.machines_of(set, server).len())
                .sum(),
        );
        let owner = Some(sets::Owner {
            deployment: self.deployment(server),
            sets: family,
            machines,
        });
        let machines = self.machines_of(&set, server);
        let plan = sets::plan(
            &sets::Observed {
                skew: None,
                set: set.clone(),
                machines,
                orphans: Vec::new(),
                left_behind: Vec::new(),
                owner,
                is_paused: false,
            },
            now(),
        );

        let mut writes: VecDeque<_> = plan.deletes.into_iter().map(Write::DeleteMachine).collect();
        writes.extend((0..plan.creates).map(|_| Write::CreateMachine(new_machine(&set, random))));
        writes.extend(
            plan.updates
                .into_iter()
                .map(|(observed, desired)| Write::UpdateMachine(observed, desired)),
        );
        if set
            .status
            .as_ref()
            .is_none_or(|status| status.observed_generation != set.metadata.generation)
        {
            let mut acted = MachineSet::clone(&set);
            acted.status.get_or_insert_default().observed_generation = set.metadata.generation;
            writes.push_back(Write::UpdateSet(set, acted));
        }
        writes
    }

    fn machines_of(&self, set: &MachineSet, server: &Server) -> Vec<Arc<Machine>> {
        let is_owned = |machine: &&Arc<Machine>| {
            controller_of(&***machine).is_some_and(|owner| owner.uid == uid_of(set))
        };
        server
            .machines
            .at(self.caches.machines)
            .values()
            .filter(is_owned)
            .cloned()
            .collect()
    }

    fn deployment(&self, server: &Server) -> Arc<MachineDeployment> {
        let mut deployment = server.deployment_at(self.caches.deployments).clone();
        if !matches!(self.slip, Slip::None) {
            let pace = Arc::make_mut(&mut deployment)
                .spec
                .strategy
                .rolling_update
                .get_or_insert_default();
            let limit = if matches!(self.slip, Slip::OneMoreSurge) {
                &mut pace.max_surge
            } else {
                &mut pace.max_unavailable
            };
            if let Some(IntOrString::Int(count)) = limit {
                *count += 1;
            }
        }
        deployment
    }
}

impl Worker {
    /// Returns whether the server took the write.
    fn send(&mut self, write: Write, server: &mut Server) -> Result<bool, String> {
        let is_for_set = matches!(
            write,
            Write::CreateSet(_) | Write::UpdateSet(..) | Write::DeleteSet(_)
        );
        match write {
            Write::CreateSet(set) if !server.sets.now().contains_key(&set.name_any()) => {
                judge::check_set_creation(server, &set)?;
                server.sets.put(&mut server.clock, set);
            }
            Write::UpdateSet(observed, mut desired) if server.sets.is_current(&observed) => {
                if desired.spec != observed.spec {
                    *desired.metadata.generation.get_or_insert(1) += 1;
                }
                if desired.spec.replicas() < observed.spec.replicas() {
                    server.judge.note_shrink(&desired, self.basis);
                }
                server.sets.put(&mut server.clock, desired);
            }
            Write::DeleteSet(set) if server.sets.is_current(&set) => {
                judge::check_set_deletion(server, &set)?;
                server.sets.remove(&mut server.clock, &set.name_any());
            }
            Write::CreateMachine(machine) => {
                server.machines.put(&mut server.clock, machine);
                judge::check_creation(server, self.basis)?;
            }
            Write::UpdateMachine(observed, desired) if server.machines.is_current(&observed) => {
                server.machines.put(&mut server.clock, desired);
            }
            Write::DeleteMachine(machine) if server.machines.is_current(&machine) => {
                server.delete_machine(&machine);
                judge::check_deletion(server, &machine)?;
            }
            _ => return Ok(false),
        }
        *(if is_for_set {
            &mut self.awaited.sets
        } else {
            &mut self.awaited.machines
        }) = server.clock;
        judge::forget_finished_shrinks(server);
        Ok(true)
    }
}
