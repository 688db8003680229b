//! The metric of Machines by phase.

use crate::report::count;
use slipway_api::{v1beta1::Machine, well_known::phase};
use slipway_operator::{Context, Index};

/// Anybody may write a phase into a status, so all others count as this.
const UNKNOWN: &str = "Unknown";
const PHASES: [&str; 7] =
    [phase::PENDING, phase::PROVISIONING, phase::PROVISIONED, phase::RUNNING, phase::DELETING, phase::FAILED, UNKNOWN];

const BY_PHASE: Index<Machine> = Index::new("phase", |machine| {
    let phase = machine.status.as_ref().and_then(|status| status.phase.as_deref());
    vec![phase.filter(|phase| PHASES.contains(phase)).unwrap_or(UNKNOWN).to_owned()]
});

/// It counts in an index, since a scrape that decoded every Machine would hold up the webhooks.
pub(crate) fn export(context: &Context) {
    let machines = context.cache::<Machine>();
    let sample = move || Vec::from(PHASES.map(|it| (it, count(machines.find_keys(&BY_PHASE, it).len()).into())));
    // The first look builds the index, which costs nothing before the first list.
    sample();
    context.gauge("machines", "Machines, by phase", "phase", sample);
}
