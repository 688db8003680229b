//! How a set or a health check deletes a Machine: it first annotates the Machine with its request.
//!
//! The API server does not record who deleted an object. The annotation lets rollouts, scaling and
//! repairs go on under a protected owner, where every other deletion is refused or blocked.

use crate::deadline::plus_seconds;
use jiff::Timestamp;
use kube::ResourceExt;
use slipway_api::{v1beta1::Machine, well_known::annotation::DELETION_REQUESTED};
use slipway_operator::{Cache, WriteError, Writer};

/// The deletion follows the annotation at once. If the Machine is not deleted after this long, the
/// deletion has failed, and the Machine controller removes the annotation.
const LIFETIME_SECONDS: i32 = 60;

/// Annotates the Machine, and then deletes it.
pub(crate) async fn delete(
    machines: &Cache<Machine>,
    machine: &Machine,
    writer: &Writer,
) -> Result<(), WriteError> {
    // A retry must not write the annotation again. That write would queue the next retry at once,
    // with no backoff.
    if is_requested(machine) {
        return writer.delete(machines, machine).await;
    }
    let mut annotated = machine.clone();
    annotated.annotations_mut().insert(
        DELETION_REQUESTED.to_owned(),
        format!("{:.0}", Timestamp::now()),
    );
    let annotated = writer.update(machines, machine, &annotated).await?;
    writer.delete(machines, &annotated).await
}

pub(crate) fn is_requested(machine: &Machine) -> bool {
    machine.annotations().contains_key(DELETION_REQUESTED)
}

/// When the request expires, if there is one. A value that does not parse has expired already.
pub(crate) fn expiry(machine: &Machine) -> Option<Timestamp> {
    let value = machine.annotations().get(DELETION_REQUESTED)?;
    let requested_at = value.parse().unwrap_or(Timestamp::UNIX_EPOCH);
    Some(plus_seconds(requested_at, LIFETIME_SECONDS))
}
