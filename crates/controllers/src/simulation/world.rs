//! The API server together with the checker, which sees every write of the controllers.

use super::{
    invariants::{self, Checker},
    server::{Clock, Server},
};
use kube::ResourceExt;
use slipway_api::v1beta1::{Machine, MachineDeployment, MachineSet};
use std::sync::Arc;

/// A write that a controller has planned. An update has the object as observed and as desired.
pub(super) enum Write {
    CreateSet(MachineSet),
    UpdateSet(Arc<MachineSet>, MachineSet),
    DeleteSet(Arc<MachineSet>),
    CreateMachine(Machine),
    UpdateMachine(Arc<Machine>, Machine),
    DeleteMachine(Arc<Machine>),
}

impl Write {
    pub(super) fn is_for_set(&self) -> bool {
        matches!(
            self,
            Self::CreateSet(_) | Self::UpdateSet(..) | Self::DeleteSet(_)
        )
    }
}

pub(super) struct World {
    pub(super) server: Server,
    pub(super) checker: Checker,
}

impl World {
    pub(super) fn new(deployment: MachineDeployment) -> Self {
        Self {
            server: Server::new(deployment),
            checker: Checker::default(),
        }
    }

    /// Applies a write that was planned from caches no older than `planned_from`.
    ///
    /// Returns false for a conflict, and an error if the write breaks an invariant.
    pub(super) fn apply(&mut self, write: Write, planned_from: Clock) -> Result<bool, String> {
        let server = &mut self.server;
        match write {
            Write::CreateSet(set) if !server.sets.now().contains_key(&set.name_any()) => {
                invariants::check_set_creation(server, &set)?;
                server.sets.put(&mut server.clock, set);
            }
            Write::UpdateSet(observed, mut desired) if server.sets.is_current(&observed) => {
                if desired.spec != observed.spec {
                    *desired.metadata.generation.get_or_insert(1) += 1;
                }
                if desired.spec.replicas() < observed.spec.replicas() {
                    self.checker.note_shrink(&desired, planned_from);
                }
                server.sets.put(&mut server.clock, desired);
            }
            Write::DeleteSet(set) if server.sets.is_current(&set) => {
                invariants::check_set_deletion(server, &set)?;
                server.sets.remove(&mut server.clock, &set.name_any());
            }
            Write::CreateMachine(machine) => {
                server.machines.put(&mut server.clock, machine);
                invariants::check_creation(server, planned_from)?;
            }
            Write::UpdateMachine(observed, desired) if server.machines.is_current(&observed) => {
                server.machines.put(&mut server.clock, desired);
            }
            Write::DeleteMachine(machine) if server.machines.is_current(&machine) => {
                server.delete_machine(&machine);
                self.checker.check_deletion(server, &machine)?;
            }
            _ => return Ok(false),
        }
        self.checker.forget_finished_shrinks(server);
        Ok(true)
    }

    /// Tells the checker that the environment has just taken this Machine away, or marked it to go.
    pub(super) fn note_loss(&mut self, machine: &Machine) {
        self.checker.note_loss(self.server.clock, machine);
    }
}
