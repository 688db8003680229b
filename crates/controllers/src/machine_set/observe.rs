//! Reads from the caches all that a set's plan depends on.

use super::release::how_released;
use crate::{
    fleet::{Fleet, child_keys, children, orphans, parent},
    metadata::{is_deleting, namespace_of, uid_of},
    ownership::{controller_key, controller_of, is_controlled_by},
    pool::{autoscaler::is_autoscaled, restore::awaits_adoption},
    providers::{Described, Descriptions},
    report::{Wait, count},
    skew::Skew,
};
use kube::ResourceExt;
use slipway_api::{
    v1beta1::{Machine, MachineDeployment, MachineSet},
    well_known::label,
};
use slipway_operator::Key;
use std::{collections::HashSet, sync::Arc};

pub(crate) struct Observed {
    pub(crate) set: Arc<MachineSet>,
    /// The Machines that it controls, including those that are being deleted.
    pub(crate) machines: Vec<Arc<Machine>>,
    /// The Machines with no controller that it selects, or has released.
    pub(crate) orphans: Vec<Arc<Machine>>,
    /// The names of the pool's Machines that have lost their set and still have their servers.
    /// Replacing them would build those servers a second time.
    pub(crate) left_behind: Vec<String>,
    /// Why its cluster would not accept a new Machine.
    pub(crate) skew: Option<Wait>,
    /// What its provider says about its template. It is asked only for a set that lacks Machines or
    /// is autoscaled.
    pub(crate) described: Described,
    pub(crate) owner: Option<Owner>,
    pub(crate) is_paused: bool,
}

/// The deployment that controls a set.
pub(crate) struct Owner {
    pub(crate) deployment: Arc<MachineDeployment>,
    pub(crate) sets: Vec<Arc<MachineSet>>,
    /// How many Machines all its sets have, including those that are being deleted.
    pub(crate) machines: i32,
}

pub(super) fn observe(
    fleet: &Fleet,
    skew: &Skew,
    descriptions: &Descriptions,
    set: Arc<MachineSet>,
) -> Observed {
    let namespace = namespace_of(&*set);
    // The sets are read once. If one came or went between two reads, its Machines could count
    // neither towards the deployment's total nor as left behind.
    let all_sets = fleet.sets.in_namespace(namespace);
    let owner = parent(&fleet.deployments, &*set)
        .map(|deployment| observe_owner(fleet, deployment, &all_sets));

    // The order of the reads matters: its own Machines, those left behind, and then the orphans. A
    // Machine that loses its owner reference meanwhile is then seen twice, which is safe. In any
    // other order it could be missed, and the set would build its server again.
    let mut observed = Observed {
        machines: children(&fleet.machines, &*set),
        is_paused: fleet.is_paused(&*set, || fleet.cluster_of_set(&set)),
        set: set.clone(),
        orphans: Vec::new(),
        owner,
        left_behind: Vec::new(),
        skew: None,
        described: Described::default(),
    };
    if lacks_machines(&observed) || is_autoscaled(&*set) {
        observed.described = descriptions.of(&*set, &set.spec.template);
    }
    // These matter only to a set that would create Machines, and the first takes a scan.
    if lacks_machines(&observed) {
        observed.left_behind = left_behind(fleet, &observed, &all_sets);
        observed.skew = skew.of_set(&set);
        // Another of the deployment's sets may have adopted a restored Machine since they were
        // counted. That Machine would be neither in the count nor left behind.
        if let Some(owner) = &mut observed.owner {
            owner.machines = owner.machines.max(count_machines(fleet, &owner.sets));
        }
    }
    observed.orphans = orphans(&fleet.machines, namespace)
        .filter(|orphan| is_concerned_with(&set, orphan))
        .collect();
    observed
}

fn observe_owner(
    fleet: &Fleet,
    deployment: Arc<MachineDeployment>,
    all_sets: &[Arc<MachineSet>],
) -> Owner {
    let sets: Vec<_> = all_sets
        .iter()
        .filter(|set| is_controlled_by(set.as_ref(), uid_of(&*deployment)))
        .cloned()
        .collect();
    Owner {
        machines: count_machines(fleet, &sets),
        deployment,
        sets,
    }
}

fn count_machines(fleet: &Fleet, sets: &[Arc<MachineSet>]) -> i32 {
    let sizes = sets
        .iter()
        .map(|set| child_keys(&fleet.machines, &**set).len());
    count(sizes.sum())
}

fn lacks_machines(observed: &Observed) -> bool {
    let machines = observed.machines.iter();
    let active = machines.filter(|machine| !is_deleting(machine.as_ref()));
    count(active.count()) < observed.set.spec.replicas()
}

/// The names of the pool's Machines whose set is gone, or is not back from a backup yet.
fn left_behind(fleet: &Fleet, observed: &Observed, all_sets: &[Arc<MachineSet>]) -> Vec<String> {
    let selector = match &observed.owner {
        Some(owner) => &owner.deployment.spec.selector,
        None => &observed.set.spec.selector,
    };
    // Going by keys avoids decoding the Machines that have a set, which are nearly all of them.
    let owned: HashSet<Key> = all_sets
        .iter()
        .flat_map(|set| child_keys(&fleet.machines, &**set))
        .collect();
    let mut others = fleet.machines.keys_in(namespace_of(&*observed.set));
    others.retain(|key| !owned.contains(key));

    let mut names = Vec::new();
    for machine in fleet.machines.each(others) {
        if !selector.matches(machine.labels()) {
            continue;
        }
        let has_lost_its_set = match controller_of(&*machine) {
            Some(owner) => {
                controller_key::<MachineSet>(&*machine).is_some()
                    && !all_sets.iter().any(|set| uid_of(&**set) == owner.uid)
            }
            // A restored Machine of another of the deployment's sets.
            None => {
                observed.owner.is_some()
                    && awaits_adoption(&*machine)
                    && machine.labels().contains_key(label::TEMPLATE_HASH)
            }
        };
        if has_lost_its_set {
            names.push(machine.name_any());
        }
    }
    names
}

/// How many Machines the set lacks, or has too many if negative. It decodes none of them.
pub(super) fn missing_replicas(fleet: &Fleet, set: &MachineSet) -> i32 {
    let active = count(fleet.active_machine_count(set));
    set.spec.replicas().saturating_sub(active)
}

/// Whether the set could adopt an orphan, or has released it.
pub(super) fn is_concerned_with(set: &MachineSet, orphan: &Machine) -> bool {
    set.spec.selector.matches(orphan.labels()) || how_released(orphan, set).is_some()
}
