//! How healthy a Machine is, and which Machine goes first.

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
use std::sync::Arc;

/// From the first to be deleted to the last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Health {
    Failed,
    Unready,
    /// It has had a Node that we cannot see now. It does not count as available, but it may be doing work.
    Unknown,
    /// Ready, but not yet for minReadySeconds.
    Warming,
    Available,
}

#[derive(Clone, Debug)]
pub(crate) struct Member {
    pub(crate) machine: Arc<Machine>,
    pub(crate) health: Health,
    pub(crate) is_marked: bool,
    /// No set deletes it, so it comes last.
    pub(crate) is_protected: bool,
}

/// One set's Machines. A set and its deployment both use this, so the deployment knows which ones the set will delete.
#[derive(Debug, Default)]
pub(crate) struct Roster {
    /// Those that are not being deleted, in the order in which they would be.
    pub(crate) members: Vec<Member>,
    pub(crate) deleting: i32,
    /// When the next warming Machine becomes available.
    pub(crate) next: Next,
}

impl Roster {
    pub(crate) fn new(set: &MachineSet, machines: &[Arc<Machine>], now: Timestamp) -> Self {
        let mut roster = Self::default();
        for machine in machines {
            if is_deleting(&**machine) {
                roster.deleting += 1;
                continue;
            }
            let (health, next) = health(machine, set.spec.min_ready_seconds.unwrap_or(0), now);
            let is_protected = is_protected(&**machine);
            let is_marked = !is_protected && is_marked_for_deletion(machine);
            roster.members.push(Member {
                machine: machine.clone(),
                health,
                is_marked,
                is_protected,
            });
            roster.next = roster.next.or(next);
        }
        // UIDs are random, so their order is the Random policy, and it stays put from one look to the next.
        roster.members.sort_by_cached_key(|member| {
            let age = match set.spec.delete_policy.as_deref() {
                Some("Oldest") => original_creation_time(&*member.machine).as_second(),
                Some("Newest") => -original_creation_time(&*member.machine).as_second(),
                _ => 0,
            };
            (
                member.is_protected,
                !member.is_marked,
                member.health,
                age,
                uid_of(&*member.machine).to_owned(),
            )
        });
        roster
    }

    pub(crate) fn total(&self) -> i32 {
        count(self.members.len())
    }

    pub(crate) fn ready(&self) -> i32 {
        count(
            self.members
                .iter()
                .filter(|member| member.health >= Health::Warming)
                .count(),
        )
    }

    pub(crate) fn available(&self) -> i32 {
        count(
            self.members
                .iter()
                .filter(|member| member.health == Health::Available)
                .count(),
        )
    }

    pub(crate) fn protected(&self) -> impl Iterator<Item = &Member> {
        self.members.iter().filter(|member| member.is_protected)
    }

    /// How many Machines the set keeps. One that a deployment owns deletes none that the deployment still counts on.
    pub(crate) fn kept_replicas(&self, set: &MachineSet) -> i32 {
        let record = set.annotations().get(annotation::ASSIGNED_REPLICAS);
        let assigned = record.filter(|_| controller_key::<MachineDeployment>(set).is_some());
        let assigned = assigned
            .and_then(|count| count.parse::<i32>().ok())
            .unwrap_or(0);
        set.spec.replicas().max(assigned.min(self.total()))
    }

    /// Those that go and those that stay, if the set is to have `replicas`.
    pub(crate) fn split(&self, replicas: i32) -> (&[Member], &[Member]) {
        self.members.split_at(
            self.members
                .len()
                .saturating_sub(replicas.try_into().unwrap_or(0)),
        )
    }
}

fn is_marked_for_deletion(machine: &Machine) -> bool {
    let mark = machine.annotations().get(annotation::DELETE_MACHINE);
    mark.is_some_and(|mark| !mark.is_empty()) && has_marker(machine, annotation::DELETE_MACHINE)
}

fn health(machine: &Machine, min_ready_seconds: i32, now: Timestamp) -> (Health, Next) {
    // A restore brings a working Machine back without its status.
    let is_restored = machine.spec.provider_id().is_some() || former_owners(machine).is_some();
    let no_status = MachineStatus::default();
    let status = machine.status.as_ref().unwrap_or(&no_status);
    let health = match status.conditions.get(condition::READY) {
        _ if status.has_failed() => Health::Failed,
        Some(ready) if ready.is_true() => {
            let available_at = plus_seconds(ready.since().unwrap_or(now), min_ready_seconds);
            if min_ready_seconds > 0 && available_at > now {
                return (Health::Warming, wake_at(available_at, now));
            }
            Health::Available
        }
        Some(ready) if ready.status == "False" => Health::Unready,
        // A migration, or an old client's write, leaves a working Machine without conditions for a moment.
        None if status.node_name().is_none() && !is_restored => Health::Unready,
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
    fn a_restored_machine_may_be_at_work_though_nothing_has_observed_it() {
        for status in [json!(null), json!({"observedGeneration": -1})] {
            let judged = |spec| {
                health(
                    &object("a", json!({"spec": spec, "status": status})),
                    0,
                    now(),
                )
                .0
            };
            assert_eq!(judged(json!({"providerID": "a"})), Health::Unknown);
            assert_eq!(judged(json!({})), Health::Unready);
        }
    }
}
