//! How a set or a health check deletes a Machine: it first notes on the Machine that it means to.
//!
//! The API server does not record who deleted an object. The note is what lets rollouts, scaling and repairs go on under
//! a protected owner, where every other deletion is refused or held.

use crate::deadline::plus_seconds;
use jiff::Timestamp;
use kube::ResourceExt;
use slipway_api::{v1beta1::Machine, well_known::annotation::DELETION_REQUESTED};
use slipway_operator::{Cache, WriteError, Writer};

/// The deletion follows the note at once. If it has not after this long, it has failed, and the note is taken off.
const LIFETIME_SECONDS: i32 = 60;

pub(crate) async fn delete(
    machines: &Cache<Machine>,
    machine: &Machine,
    writer: &Writer,
) -> Result<(), WriteError> {
    // Each retry would otherwise write the note anew, and that write would set off the next retry at once.
    if is_requested(machine) {
        return writer.delete(machines, machine).await;
    }
    let mut noted = machine.clone();
    noted.annotations_mut().insert(
        DELETION_REQUESTED.to_owned(),
        format!("{:.0}", Timestamp::now()),
    );
    let noted = writer.update(machines, machine, &noted).await?;
    writer.delete(machines, &noted).await
}

pub(crate) fn is_requested(machine: &Machine) -> bool {
    machine.annotations().contains_key(DELETION_REQUESTED)
}

/// When the note on a Machine that still exists is to be taken off.
pub(crate) fn expiry(machine: &Machine) -> Option<Timestamp> {
    let noted = machine
        .annotations()
        .get(DELETION_REQUESTED)?
        .parse()
        .unwrap_or(Timestamp::UNIX_EPOCH);
    Some(plus_seconds(noted, LIFETIME_SECONDS))
}
