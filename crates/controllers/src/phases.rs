//! The metric of Machines by phase.

use slipway_api::{v1beta1::Machine, well_known::phase};
use slipway_operator::Context;

/// Anybody may write a phase into a status, so all that are not these count as the last.
const PHASES: [&str; 7] = [
    phase::PENDING,
    phase::PROVISIONING,
    phase::PROVISIONED,
    phase::RUNNING,
    phase::DELETING,
    phase::FAILED,
    "Unknown",
];

pub(crate) fn export(context: &Context) {
    let machines = context.cache::<Machine>();
    context.gauge("machines", "Machines, by phase", "phase", move || {
        let mut counts = PHASES.map(|phase| (phase, 0));
        for machine in machines.each(machines.keys()) {
            let phase = machine.status.as_ref().and_then(|status| status.phase.as_deref());
            counts[PHASES.iter().position(|known| Some(*known) == phase).unwrap_or(PHASES.len() - 1)].1 += 1;
        }
        counts.into()
    });
}
