//! Counts a deployment's Machines, and describes them for its conditions.

use super::{observe::Observed, revisions::matches_template};
use crate::{
    metadata::is_deleting,
    report::{count, listed},
};
use kube::ResourceExt;
use slipway_api::{
    v1beta1::Machine,
    well_known::{annotation::PROTECT, condition::READY},
};
use std::collections::BTreeSet;

/// The Machines of all sets. Those that are being deleted count only in `deleting`.
#[derive(Default)]
pub(super) struct Counts {
    pub(super) total: i32,
    /// Those of the current set.
    pub(super) updated: i32,
    pub(super) ready: i32,
    pub(super) available: i32,
    pub(super) deleting: i32,
}

/// How far a deployment's rollout has come.
pub(super) struct Summary {
    pub(super) counts: Counts,
    /// The names of the protected Machines that would otherwise be deleted.
    pub(super) protected: Vec<String>,
    /// All of this in words: which Machines are old, which are new, and which one it waits for.
    pub(super) message: String,
}

impl Summary {
    pub(super) fn new(observed: &Observed) -> Self {
        let counts = count_machines(observed);
        let protected = protected_surplus(observed);

        let mut parts = vec![format!(
            "{} of {} Machines are up to date, and {} available",
            counts.updated,
            observed.deployment.spec.replicas(),
            counts.available
        )];
        if let Some(machines) = describe_old_and_new(observed) {
            parts.push(machines);
        }
        if let Some(awaited) = awaited_machine(observed) {
            parts.push(format!("waiting for {awaited}"));
        }
        if !protected.is_empty() {
            let names = listed(&protected);
            parts.push(format!(
                "it skips {names} because of the annotation {PROTECT}"
            ));
        }

        Self {
            counts,
            protected,
            message: parts.join("; "),
        }
    }
}

fn count_machines(observed: &Observed) -> Counts {
    let mut counts = Counts::default();
    for owned in &observed.sets {
        counts.total += owned.active.total();
        counts.ready += owned.active.ready();
        counts.available += owned.active.available();
        counts.deleting += owned.active.deleting;
    }
    if let Some(current) = observed.current_set() {
        counts.updated = current.active.total();
    }
    counts
}

/// The protected Machines of the old sets, and those of the current set if they are more than the
/// deployment's replicas.
fn protected_surplus(observed: &Observed) -> Vec<String> {
    let deployment = &*observed.deployment;
    let mut names = Vec::new();
    for owned in &observed.sets {
        let protected = owned.active.protected_names();
        let are_too_many = count(protected.len()) > deployment.spec.replicas();
        if !protected.is_empty() && (are_too_many || !matches_template(&owned.set, deployment)) {
            names.extend(protected);
        }
    }
    names
}

/// `None` if no old Machine is left.
fn describe_old_and_new(observed: &Observed) -> Option<String> {
    let mut old = BTreeSet::new();
    let mut new = BTreeSet::new();
    for owned in &observed.sets {
        let names = owned.machines.iter().map(|machine| machine.name_any());
        if matches_template(&owned.set, &observed.deployment) {
            new.extend(names);
        } else {
            old.extend(names);
        }
    }

    if old.is_empty() {
        None
    } else if new.is_empty() {
        Some(format!("old: {}; new: none yet", listed(old)))
    } else {
        Some(format!("old: {}; new: {}", listed(old), listed(new)))
    }
}

/// One Machine that the deployment waits for, and why. A new Machine that is not available is more
/// likely to be the obstacle than an old one that is slow to go, so it is preferred.
fn awaited_machine(observed: &Observed) -> Option<String> {
    let mut starting = BTreeSet::new();
    let mut deleting = BTreeSet::new();
    for owned in &observed.sets {
        for machine in &owned.machines {
            if is_deleting(&**machine) {
                deleting.insert(describe_wait(machine));
            }
        }
        if matches_template(&owned.set, &observed.deployment) {
            for unavailable in owned.active.iter().filter(|active| !active.is_available()) {
                starting.insert(describe_wait(&unavailable.machine));
            }
        }
    }
    starting.pop_first().or(deleting.pop_first())
}

/// The end of a sentence that begins with "waiting for".
fn describe_wait(machine: &Machine) -> String {
    let name = machine.name_any();
    let goal = if is_deleting(machine) {
        "to go"
    } else {
        "to be available"
    };
    let status = machine.status.as_ref();
    match status.and_then(|status| status.conditions.get(READY)) {
        Some(ready) if !ready.is_true() => {
            format!("{name} {goal} ({}: {})", ready.reason, ready.message)
        }
        Some(_) if !is_deleting(machine) => format!("{name} to stay ready for minReadySeconds"),
        _ => format!("{name} {goal}"),
    }
}
