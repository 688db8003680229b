//! Which of a set's Machines is deleted first when the set scales down.
//!
//! 1. Machines that are marked with the `delete-machine` annotation go first.
//! 2. Then the less healthy go before the more healthy, in the order of [`Health`].
//! 3. Then those of the zone that has the most Machines left.
//! 4. Then the set's `deletePolicy` decides: `Oldest`, `Newest` or `Random`.
//!
//! Protected Machines sort last, and no set deletes them.

use crate::{
    deadline::{plus_seconds, wake_at},
    metadata::{is_deleting, uid_of},
    origin::original_creation_time,
    ownership::controller_key,
    protection::is_protected,
    report::count,
};
use jiff::Timestamp;
use kube::ResourceExt;
use slipway_api::{
    restore::former_owners,
    v1beta1::{Machine, MachineDeployment, MachineSet, MachineStatus},
    well_known::{annotation, condition},
};
use slipway_core::has_marker;
use slipway_operator::Next;
use std::{cmp::Reverse, collections::HashMap, sync::Arc};

/// How healthy a Machine is, from the first to be deleted to the last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Health {
    Failed,
    Unready,
    /// It has had a Node that we cannot see. It does not count as available, but it may be running
    /// Pods.
    Unknown,
    /// Ready, but not yet for `minReadySeconds`.
    Ready,
    Available,
}

/// A Machine that is not being deleted, with what decides its delete priority.
#[derive(Clone, Debug)]
pub(crate) struct ActiveMachine {
    pub(crate) machine: Arc<Machine>,
    pub(crate) health: Health,
    /// Whether it has the `delete-machine` annotation, and is not protected.
    pub(crate) is_marked: bool,
    pub(crate) is_protected: bool,
    /// How many Machines its zone has when this one's turn comes.
    zone_size: usize,
}

impl ActiveMachine {
    pub(crate) fn is_available(&self) -> bool {
        self.health == Health::Available
    }

    /// The Machine with the lowest key is deleted first.
    fn delete_order(&self, policy: Option<&str>) -> impl Ord + use<> {
        let by_policy = match policy {
            Some("Oldest") => original_creation_time(&*self.machine).as_second(),
            Some("Newest") => -original_creation_time(&*self.machine).as_second(),
            _ => 0,
        };
        // UIDs are random, so their order serves as the Random policy. Unlike a shuffle, it is the
        // same in every reconcile.
        let uid = uid_of(&*self.machine).to_owned();
        (
            self.is_protected,
            !self.is_marked,
            self.health,
            Reverse(self.zone_size),
            by_policy,
            uid,
        )
    }
}

/// The Machines of one set that are not being deleted, in the order in which they would be.
///
/// A set and its deployment both plan from this, so the deployment knows which Machines the set
/// will delete when it is scaled down.
#[derive(Debug, Default)]
pub(crate) struct ActiveMachines {
    in_delete_order: Vec<ActiveMachine>,
    /// How many more Machines the set has, which are being deleted.
    pub(crate) deleting: i32,
    /// When the next ready Machine will have been ready for `minReadySeconds`.
    pub(crate) next_available: Next,
}

impl ActiveMachines {
    /// Those of a set that does not exist yet.
    pub(crate) const NONE: &Self = &Self {
        in_delete_order: Vec::new(),
        deleting: 0,
        next_available: Next::ON_CHANGE,
    };

    pub(crate) fn new(set: &MachineSet, machines: &[Arc<Machine>], now: Timestamp) -> Self {
        let min_ready_seconds = set.spec.min_ready_seconds.unwrap_or(0);
        let mut active = Self::default();
        for machine in machines {
            if is_deleting(&**machine) {
                active.deleting += 1;
                continue;
            }
            let (health, available) = health(machine, min_ready_seconds, now);
            let is_protected = is_protected(&**machine);
            active.in_delete_order.push(ActiveMachine {
                machine: machine.clone(),
                health,
                is_marked: !is_protected && is_marked_for_deletion(machine),
                is_protected,
                zone_size: 0,
            });
            active.next_available = active.next_available.or(available);
        }

        active.sort(set.spec.delete_policy.as_deref());
        active
    }

    /// The first sort gives the order within each zone, and the second interleaves the zones.
    fn sort(&mut self, policy: Option<&str>) {
        let machines = &mut self.in_delete_order;
        machines.sort_by_cached_key(|machine| machine.delete_order(policy));

        let mut sizes: HashMap<Option<String>, usize> = HashMap::new();
        for active in machines.iter_mut().rev() {
            let size = sizes
                .entry(active.machine.spec.failure_domain.clone())
                .or_default();
            *size += 1;
            active.zone_size = *size;
        }
        if sizes.len() > 1 {
            machines.sort_by_cached_key(|machine| machine.delete_order(policy));
        }
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &ActiveMachine> {
        self.in_delete_order.iter()
    }

    pub(crate) fn protected(&self) -> impl Iterator<Item = &ActiveMachine> {
        self.iter().filter(|machine| machine.is_protected)
    }

    pub(crate) fn protected_names(&self) -> Vec<String> {
        self.protected()
            .map(|protected| protected.machine.name_any())
            .collect()
    }

    pub(crate) fn total(&self) -> i32 {
        count(self.in_delete_order.len())
    }

    pub(crate) fn ready(&self) -> i32 {
        let ready = self
            .iter()
            .filter(|machine| machine.health >= Health::Ready);
        count(ready.count())
    }

    pub(crate) fn available(&self) -> i32 {
        count(self.iter().filter(|machine| machine.is_available()).count())
    }

    /// How many Machines the set keeps.
    ///
    /// That is its `spec.replicas`, unless somebody has scaled a deployment's set down by hand. The
    /// deployment still counts on the Machines that it assigned to the set, so those stay.
    pub(crate) fn kept_replicas(&self, set: &MachineSet) -> i32 {
        let mut assigned = 0;
        if controller_key::<MachineDeployment>(set).is_some()
            && let Some(record) = set.annotations().get(annotation::ASSIGNED_REPLICAS)
        {
            assigned = record.parse().unwrap_or(0);
        }
        set.spec.replicas().max(assigned.min(self.total()))
    }

    /// The Machines to delete if the set is to have `replicas`.
    pub(crate) fn surplus(&self, replicas: i32) -> &[ActiveMachine] {
        &self.in_delete_order[..self.surplus_count(replicas)]
    }

    /// The Machines that remain if the set is to have `replicas`.
    pub(crate) fn remaining(&self, replicas: i32) -> &[ActiveMachine] {
        &self.in_delete_order[self.surplus_count(replicas)..]
    }

    fn surplus_count(&self, replicas: i32) -> usize {
        let replicas = usize::try_from(replicas).unwrap_or(0);
        self.in_delete_order.len().saturating_sub(replicas)
    }
}

/// Unlike our other markers, this one does not count with an empty value.
pub(crate) fn is_marked_for_deletion(machine: &Machine) -> bool {
    let mark = machine.annotations().get(annotation::DELETE_MACHINE);
    mark.is_some_and(|mark| !mark.is_empty()) && has_marker(machine, annotation::DELETE_MACHINE)
}

/// The Machine's health and, if it only waits for `minReadySeconds`, when it becomes available.
fn health(machine: &Machine, min_ready_seconds: i32, now: Timestamp) -> (Health, Next) {
    let no_status = MachineStatus::default();
    let status = machine.status.as_ref().unwrap_or(&no_status);
    if status.has_failed() {
        return (Health::Failed, Next::ON_CHANGE);
    }

    // A restore, a migration or an old client's write leaves a working Machine without conditions
    // for a moment. It must not be taken for one that has never had a Node.
    let may_be_working = status.node_name().is_some()
        || machine.spec.provider_id().is_some()
        || former_owners(machine).is_some();

    let health = match status.conditions.get(condition::READY) {
        Some(ready) if ready.is_true() => {
            let available_at = plus_seconds(ready.since().unwrap_or(now), min_ready_seconds);
            if min_ready_seconds > 0 && available_at > now {
                return (Health::Ready, wake_at(available_at, now));
            }
            Health::Available
        }
        Some(ready) if ready.status == "False" => Health::Unready,
        None if !may_be_working => Health::Unready,
        _ => Health::Unknown,
    };
    (health, Next::ON_CHANGE)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{now, object};
    use serde_json::json;

    #[test]
    fn a_restored_machine_may_be_working_though_it_has_no_conditions() {
        for status in [json!(null), json!({"observedGeneration": -1})] {
            for (spec, expected) in [
                (json!({"providerID": "a"}), Health::Unknown),
                (json!({}), Health::Unready),
            ] {
                let machine = object("a", json!({"spec": spec, "status": status}));
                let (health, _) = health(&machine, 0, now());
                assert_eq!(health, expected);
            }
        }
    }
}
