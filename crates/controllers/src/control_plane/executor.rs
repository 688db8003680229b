//! The writes that all steps share.

use super::{observe::Observed, record::Record, services::Services};
use crate::report::Wait;
use slipway_api::v1beta1::{ControlPlane, Machine};
use slipway_operator::{EventType, ReconcileError, WriteError, Writer};

/// How a step ended: with what there is to wait for, or with `None` if the next can follow at once.
pub(super) type Outcome = Result<Option<Wait>, ReconcileError>;

/// Carries out one step.
pub(super) struct Executor<'a> {
    pub(super) services: &'a Services,
    pub(super) observed: &'a Observed,
    pub(super) writer: &'a Writer,
    /// The ControlPlane as it was last written.
    pub(super) control_plane: ControlPlane,
}

impl Executor<'_> {
    /// Changes the record. It fails if the ControlPlane has changed since it was observed, so of two
    /// managers only one can go on.
    pub(super) async fn record(
        &mut self,
        change: impl FnOnce(&mut Record),
    ) -> Result<(), WriteError> {
        let mut record = self.observed.state.record.clone();
        change(&mut record);
        let mut desired = self.control_plane.clone();
        record.write(&mut desired);
        let cache = &self.services.fleet.control_planes;
        self.control_plane = self
            .writer
            .update(cache, &self.control_plane, &desired)
            .await?;
        Ok(())
    }

    /// Fails if the ControlPlane has changed since it was observed. Call it before a step outside
    /// Kubernetes, which a pause must stop.
    pub(super) async fn require_current(&self) -> Result<(), WriteError> {
        let cache = &self.services.fleet.control_planes;
        self.writer
            .require_current(cache, &self.control_plane)
            .await
    }

    pub(super) async fn update_machine(
        &self,
        machine: &Machine,
        change: impl FnOnce(&mut Machine),
    ) -> Result<(), WriteError> {
        let mut desired = machine.clone();
        change(&mut desired);
        let machines = &self.services.fleet.machines;
        self.writer.update(machines, machine, &desired).await?;
        Ok(())
    }

    pub(super) async fn event(&self, reason: &str, message: &str) {
        let cache = &self.services.fleet.control_planes;
        self.writer
            .event(
                cache,
                &self.control_plane,
                EventType::Normal,
                reason,
                message,
            )
            .await;
    }
}
