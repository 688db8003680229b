//! Says which of a deployment's Machines are old, which are new, and which one it waits for.

use super::{plan::Observed, revisions::is_of_template};
use crate::{
    metadata::is_deleting,
    report::listed,
    standing::{Health, Roster},
};
use jiff::Timestamp;
use kube::ResourceExt;
use slipway_api::{v1beta1::Machine, well_known::condition::READY};
use std::collections::BTreeSet;

/// The end of a sentence about the deployment's counts. It is empty when all Machines are new and available.
pub(super) fn describe(observed: &Observed, now: Timestamp) -> String {
    let mut old = BTreeSet::new();
    let mut new = BTreeSet::new();
    // A new Machine that is not available holds a rollout up before an old one that is slow to leave.
    let mut starting = BTreeSet::new();
    let mut leaving = BTreeSet::new();
    for (set, machines) in &observed.sets {
        let is_new =
            !is_deleting(&**set) && is_of_template(set, &observed.deployment.spec.template);
        let names = if is_new { &mut new } else { &mut old };
        names.extend(machines.iter().map(|machine| machine.name_any()));
        leaving.extend(
            machines
                .iter()
                .filter(|machine| is_deleting(&***machine))
                .map(|machine| state(machine)),
        );
        if is_new {
            let roster = Roster::new(set, machines, now);
            let unavailable = roster
                .members
                .iter()
                .filter(|member| member.health != Health::Available);
            starting.extend(unavailable.map(|member| state(&member.machine)));
        }
    }
    let mut text = String::new();
    if !old.is_empty() {
        let new = if new.is_empty() {
            "none yet".to_owned()
        } else {
            listed(new)
        };
        text = format!("; old: {}; new: {new}", listed(old));
    }
    if let Some(awaited) = starting.first().or(leaving.first()) {
        text += &format!("; waiting for {awaited}");
    }
    text
}

fn state(machine: &Machine) -> String {
    let name = machine.name_any();
    let goal = if is_deleting(machine) {
        "to go"
    } else {
        "to be available"
    };
    match machine
        .status
        .as_ref()
        .and_then(|status| status.conditions.get(READY))
    {
        Some(ready) if !ready.is_true() => {
            format!("{name} {goal} ({}: {})", ready.reason, ready.message)
        }
        Some(_) if !is_deleting(machine) => format!("{name} to stay ready for minReadySeconds"),
        _ => format!("{name} {goal}"),
    }
}
