//! Which Machines a set should adopt, release, update, create and delete.

use super::{
    create_limit::{LimitReason, create_limit},
    observe::Observed,
    release::{Release, released},
    template,
};
use crate::{
    deadline::wake_at,
    delete_priority::ActiveMachines,
    metadata::is_deleting,
    ownership::adopt,
    pool::restore,
    protection::PROTECTED,
    report::{Wait, listed},
    spread::zones_for,
};
use jiff::Timestamp;
use kube::ResourceExt;
use slipway_api::{
    v1beta1::{Machine, MachineSet},
    well_known::annotation,
};
use slipway_operator::Next;
use std::sync::Arc;

/// How many Machines one reconcile may create, update or delete, so that a change of the spec is
/// soon noticed. A very large set may do more.
const BURST: i32 = 200;
pub(super) const INVALID_SELECTOR: &str = "InvalidSelector";

#[derive(Debug, Default)]
pub(crate) struct Plan {
    /// The set's Machines before the plan is carried out.
    pub(super) active: ActiveMachines,
    /// Adoptions and releases, as observed and as desired. A plan that has any has no other writes.
    pub(super) owner_changes: Vec<(Arc<Machine>, Machine)>,
    /// In-place updates, as observed and as desired.
    pub(crate) updates: Vec<(Arc<Machine>, Machine)>,
    pub(crate) creates: i32,
    /// The zone of each Machine to create. It is empty if the template is to decide.
    pub(super) zones: Vec<String>,
    pub(crate) deletes: Vec<Arc<Machine>>,
    /// Why the set cannot do its job.
    pub(super) failure: Option<Wait>,
    /// Why it has fewer or more Machines than it wants, for the time being.
    pub(super) delay: Option<Wait>,
    /// Whether it waits for its Machines to come back from a backup.
    pub(super) is_restoring: bool,
    /// When to plan again, apart from what `failure` and `delay` ask for.
    pub(super) next: Next,
}

pub(crate) fn plan(observed: &Observed, now: Timestamp) -> Plan {
    let set = &*observed.set;
    let active = ActiveMachines::new(set, &observed.machines, now);
    let restore_wait = restore::wait_for_machines(set, &observed.machines, now);
    let mut plan = Plan {
        next: active.next_available,
        active,
        is_restoring: restore_wait.is_some(),
        delay: restore_wait,
        ..Plan::default()
    };

    if let Some(fault) = set.spec.template.check_selector(&set.spec.selector).first() {
        plan.failure = Some(Wait::new(INVALID_SELECTOR, fault.to_string()));
        return plan;
    }
    if observed.is_paused || is_deleting(set) {
        return plan;
    }

    // The Machines are counted only once it is settled which of them are the set's.
    plan.add_adoptions(observed, now);
    plan.add_releases(observed);
    if !plan.owner_changes.is_empty() || plan.is_restoring {
        return plan;
    }

    plan.add_deletes(set);
    plan.add_updates(observed);
    plan.add_creates(observed);
    plan
}

impl Plan {
    /// When to reconcile again if nothing changes.
    pub(super) fn requeue(&self) -> Next {
        let mut next = self.next;
        for wait in [&self.delay, &self.failure].into_iter().flatten() {
            next = next.or(wait.next);
        }
        next
    }

    /// Each reconcile reads all of the set's Machines. With a fixed burst, the work of scaling a
    /// set would grow with the square of its size.
    fn burst(&self) -> i32 {
        BURST.max(self.active.total() / 4)
    }

    fn add_adoptions(&mut self, observed: &Observed, now: Timestamp) {
        let set = &*observed.set;
        for orphan in &observed.orphans {
            let is_made_by_another = template::is_named_by_another(orphan, set);
            if let Some(time) = restore::reserved_until(&**orphan, set, is_made_by_another, now) {
                self.next = self.next.or(wake_at(time, now));
                continue;
            }
            if set.spec.selector.matches(orphan.labels()) && !is_deleting(&**orphan) {
                let mut desired = Machine::clone(orphan);
                adopt(&mut desired, set);
                if let Some(annotations) = &mut desired.metadata.annotations {
                    annotations.remove(annotation::RELEASED_BY);
                }
                self.owner_changes.push((orphan.clone(), desired));
            }
        }
    }

    fn add_releases(&mut self, observed: &Observed) {
        let set = &*observed.set;
        for machine in &observed.machines {
            if !set.spec.selector.matches(machine.labels()) && !is_deleting(&**machine) {
                let desired = released(machine, set, Release::Later);
                self.owner_changes.push((machine.clone(), desired));
            }
        }
    }

    fn add_deletes(&mut self, set: &MachineSet) {
        let surplus = self.active.surplus(self.active.kept_replicas(set));
        self.deletes = surplus
            .iter()
            .filter(|candidate| !candidate.is_protected)
            .take(self.burst() as usize)
            .map(|candidate| candidate.machine.clone())
            .collect();

        if surplus.iter().any(|candidate| candidate.is_protected) {
            let message = describe_protected(&self.active);
            self.delay = message.map(|message| Wait::new(PROTECTED, message));
        }
    }

    /// Machines that are already being deleted are updated too, since a new timeout is how a stuck
    /// drain is ended.
    fn add_updates(&mut self, observed: &Observed) {
        for machine in &observed.machines {
            if self.updates.len() >= self.burst() as usize {
                break;
            }
            if self
                .deletes
                .iter()
                .any(|deleted| Arc::ptr_eq(deleted, machine))
            {
                continue;
            }
            if let Some(desired) = template::updated(machine, &observed.set) {
                self.updates.push((machine.clone(), desired));
            }
        }
    }

    fn add_creates(&mut self, observed: &Observed) {
        let missing = observed.set.spec.replicas() - self.active.total();
        if missing <= 0 {
            return;
        }
        if let Some(skew) = &observed.skew {
            return self.wait_for(skew);
        }
        let is_pinned = observed.set.spec.template.spec.failure_domain().is_some();
        let zones = match &observed.described.description {
            _ if is_pinned => &[][..],
            Ok(description) => &description.failure_domains,
            Err(wait) => return self.wait_for(wait),
        };

        let limit = create_limit(observed, &self.active);
        self.creates = missing.min(limit.room).clamp(0, self.burst());
        self.zones = self.spread(observed, zones);
        if limit.room < missing {
            match limit.reason {
                LimitReason::Delay(wait) => self.delay = Some(wait),
                LimitReason::Failure(wait) => self.failure = Some(wait),
            }
        }
    }

    fn spread(&self, observed: &Observed, zones: &[String]) -> Vec<String> {
        let machines = self.active.iter();
        let occupied: Vec<&str> = machines
            .filter_map(|active| active.machine.spec.failure_domain())
            .collect();
        let pool = match &observed.owner {
            Some(owner) => owner.deployment.name_any(),
            None => observed.set.name_any(),
        };
        zones_for(
            self.creates.unsigned_abs() as usize,
            zones,
            &occupied,
            &pool,
        )
    }

    fn wait_for(&mut self, wait: &Wait) {
        if wait.is_stalled() {
            self.failure = Some(wait.clone());
        } else {
            self.delay = Some(wait.clone());
        }
    }
}

/// Names the Machines that the set would not delete, if it has any.
pub(super) fn describe_protected(active: &ActiveMachines) -> Option<String> {
    let names = active.protected_names();
    if names.is_empty() {
        return None;
    }
    Some(format!(
        "it skips {} because of the annotation {}",
        listed(names),
        annotation::PROTECT
    ))
}
