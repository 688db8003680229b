//! Writes to the Machine itself.

use slipway_api::v1beta1::{Machine, MachineStatus};
use slipway_operator::{Cache, WriteError, Writer};

/// Changes the Machine on the API server, and replaces `machine` with the result. The next write
/// of the same reconcile needs its new resourceVersion.
pub(super) async fn update(
    machines: &Cache<Machine>,
    machine: &mut Machine,
    writer: &Writer,
    change: impl FnOnce(&mut Machine),
) -> Result<(), WriteError> {
    let mut desired = machine.clone();
    change(&mut desired);
    *machine = writer.update(machines, machine, &desired).await?;
    Ok(())
}

/// Writes the status if it has changed, and returns the Machine as the API server then has it.
pub(super) async fn update_status(
    machines: &Cache<Machine>,
    machine: &Machine,
    status: MachineStatus,
    writer: &Writer,
) -> Result<Machine, WriteError> {
    if machine.status.as_ref() == Some(&status) {
        return Ok(machine.clone());
    }
    let desired = Machine {
        status: Some(status),
        ..machine.clone()
    };
    writer.update_status(machines, machine, &desired).await
}
