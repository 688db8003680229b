//! Reads from the caches all that a deployment's plan depends on.

use super::revisions::current_set;
use crate::{
    delete_priority::ActiveMachines,
    fleet::{Fleet, children, orphans},
    metadata::{is_deleting, namespace_of, uid_of},
    ownership::is_controlled_by,
    pool::restore::awaits_adoption,
    report::Wait,
    skew::Skew,
};
use jiff::Timestamp;
use kube::ResourceExt;
use slipway_api::v1beta1::{Machine, MachineDeployment, MachineSet};
use slipway_core::Opaque;
use slipway_operator::Key;
use std::{collections::HashSet, sync::Arc};

pub(crate) struct Observed {
    pub(crate) deployment: Arc<MachineDeployment>,
    /// The sets that it controls.
    pub(crate) sets: Vec<ObservedSet>,
    /// Every set of the namespace.
    pub(crate) all_sets: Vec<Arc<MachineSet>>,
    /// The configuration in the MachineClass that its template names.
    pub(crate) class: Option<Opaque>,
    /// Why its cluster would not accept a Machine of its template.
    pub(crate) skew: Option<Wait>,
    /// Whether it is paused by annotation, which stops everything. `spec.paused` stops only the
    /// rollout.
    pub(crate) is_paused: bool,
}

/// A set with its Machines.
pub(crate) struct ObservedSet {
    pub(super) set: Arc<MachineSet>,
    /// All its Machines, including those that are being deleted.
    pub(super) machines: Vec<Arc<Machine>>,
    pub(super) active: ActiveMachines,
}

impl ObservedSet {
    pub(crate) fn new(set: Arc<MachineSet>, machines: Vec<Arc<Machine>>, now: Timestamp) -> Self {
        Self {
            active: ActiveMachines::new(&set, &machines, now),
            set,
            machines,
        }
    }
}

impl Observed {
    /// The sets that it controls, without their Machines.
    pub(super) fn set_objects(&self) -> Vec<Arc<MachineSet>> {
        self.sets.iter().map(|owned| owned.set.clone()).collect()
    }

    /// The set that new Machines belong in, if it exists yet.
    pub(super) fn current_set(&self) -> Option<&ObservedSet> {
        let sets = self.set_objects();
        let current = current_set(&self.deployment, &sets)?;
        self.sets
            .iter()
            .find(|owned| Arc::ptr_eq(&owned.set, current))
    }
}

pub(super) fn observe(
    fleet: &Fleet,
    skew: &Skew,
    deployment: Arc<MachineDeployment>,
    now: Timestamp,
) -> Observed {
    // The sets are read once. If one appeared between two reads, its name would look taken by
    // another owner's set, and the plan would create a second set for the same template.
    let all_sets = fleet.sets.in_namespace(namespace_of(&*deployment));
    Observed {
        sets: observe_sets(fleet, &deployment, &all_sets, now),
        all_sets,
        class: class_config(fleet, &deployment),
        is_paused: fleet.is_paused(&*deployment, || fleet.cluster_of_deployment(&deployment)),
        skew: skew.of_deployment(&deployment),
        deployment,
    }
}

/// A restored Machine counts as its set's before that set has adopted it, or the set would be sized
/// as if it had no Machines.
fn observe_sets(
    fleet: &Fleet,
    deployment: &MachineDeployment,
    all_sets: &[Arc<MachineSet>],
    now: Timestamp,
) -> Vec<ObservedSet> {
    // The set controller may be adopting them at this moment. Reading the orphans first means that
    // no Machine is missed, but one may be read twice.
    let mut restored: Vec<Arc<Machine>> = orphans(&fleet.machines, namespace_of(deployment))
        .filter(|orphan| awaits_adoption(&**orphan) && !is_deleting(&**orphan))
        .collect();

    let mut owned = Vec::new();
    for set in all_sets {
        if is_controlled_by(&**set, uid_of(deployment)) {
            let machines = children(&fleet.machines, &**set);
            if !restored.is_empty() {
                let adopted: HashSet<&str> =
                    machines.iter().map(|machine| uid_of(&**machine)).collect();
                restored.retain(|orphan| !adopted.contains(uid_of(&**orphan)));
            }
            owned.push((set.clone(), machines));
        }
    }

    let mut sets = Vec::new();
    for (set, mut machines) in owned {
        for orphan in &restored {
            if set.spec.selector.matches(orphan.labels()) {
                machines.push(orphan.clone());
            }
        }
        sets.push(ObservedSet::new(set, machines, now));
    }
    sets
}

fn class_config(fleet: &Fleet, deployment: &MachineDeployment) -> Option<Opaque> {
    let name = deployment.spec.template.spec.provider.class_name()?;
    let class = fleet
        .classes
        .get(&Key::new(namespace_of(deployment), name))?;
    class.spec.config.clone()
}
