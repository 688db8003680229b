//! How many replicas each of a deployment's sets should have.
//!
//! Availability is counted over the Machines that will remain once every set has acted on its size,
//! and never taken from a set's status. Otherwise the Machines that a slow set is about to delete
//! would still count as available, and the deployment would give up others in their place.

use crate::{
    delete_priority::{ActiveMachine, ActiveMachines, Health},
    report::count,
};
use slipway_api::v1beta1::RolloutLimits;
use std::cmp::Reverse;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mode {
    RollingUpdate,
    OnDelete,
    /// The rollout stands still, and only scaling goes on.
    Paused,
}

/// One set's size while it is being worked out.
pub(super) struct SetSize<'a> {
    pub(super) replicas: i32,
    pub(super) machines: &'a ActiveMachines,
    /// The deployment's replicas when it last sized this set.
    pub(super) sized_for: Option<i32>,
}

impl SetSize<'_> {
    /// The Machines that remain at this size, in the order in which they would be deleted.
    fn remaining(&self) -> &[ActiveMachine] {
        self.machines.remaining(self.replicas)
    }

    fn available(&self) -> i32 {
        let remaining = self.remaining().iter();
        count(remaining.filter(|machine| machine.is_available()).count())
    }

    /// The Machine that one replica fewer would delete. `None` if the set has yet to create it.
    fn next_to_delete(&self) -> Option<&ActiveMachine> {
        if self.replicas > self.machines.total() {
            return None;
        }
        self.remaining().first()
    }

    /// How many available Machines one replica fewer would cost: one or none.
    fn shrink_cost(&self) -> i32 {
        i32::from(
            self.next_to_delete()
                .is_some_and(ActiveMachine::is_available),
        )
    }

    /// Whether one replica fewer would delete no Machine that may be running Pods.
    fn shrinks_for_free(&self) -> bool {
        self.next_to_delete()
            .is_none_or(|machine| machine.health <= Health::Unready)
    }

    fn has_deletable_replica(&self) -> bool {
        let is_protected = self
            .next_to_delete()
            .is_some_and(|machine| machine.is_protected);
        self.replicas > 0 && !is_protected
    }

    /// Whether a Machine with the `delete-machine` annotation would remain at this size.
    fn has_marked(&self) -> bool {
        self.remaining()
            .first()
            .is_some_and(|machine| machine.is_marked)
    }

    fn protected(&self) -> i32 {
        count(self.machines.protected().count())
    }
}

/// The sizes of all of a deployment's sets. Its methods name a set by its index.
pub(super) struct Sizing<'a> {
    /// Oldest first. The last is the current set, or the newest while the rollout is paused.
    sets: Vec<SetSize<'a>>,
    /// The deployment's replicas.
    replicas: i32,
    limits: RolloutLimits,
    /// How many available Machines remain at the sets' present sizes.
    available: i32,
}

impl<'a> Sizing<'a> {
    pub(super) fn new(sets: Vec<SetSize<'a>>, replicas: i32, limits: RolloutLimits) -> Self {
        Self {
            available: sets.iter().map(SetSize::available).sum(),
            sets,
            replicas,
            limits,
        }
    }

    /// The replicas that the deployment had, if it has been scaled since its sets were last sized.
    pub(super) fn scaled_from(&self) -> Option<i32> {
        self.sets
            .iter()
            .filter(|set| set.replicas > 0)
            .filter_map(|set| set.sized_for)
            .filter(|before| *before != self.replicas)
            .max()
    }

    /// Returns the new size of each set.
    pub(super) fn resize(mut self, mode: Mode) -> Vec<i32> {
        let Some(current) = self.sets.len().checked_sub(1) else {
            return Vec::new();
        };

        if let Some(before) = self.scaled_from() {
            let shares = self.shares(before);
            let is_mid_rollout = shares.iter().filter(|share| **share > 0).count() > 1;
            self.remove_marked(before - self.replicas);
            if is_mid_rollout && mode != Mode::OnDelete {
                self.scale_in_proportion(&shares, before);
            }
        }

        match mode {
            Mode::RollingUpdate => self.roll(current),
            Mode::OnDelete => self.replace_deleted(current),
            Mode::Paused => {
                let newest_in_use = self.sets.iter().rposition(|set| set.replicas > 0);
                self.scale_only(newest_in_use.unwrap_or(current));
            }
        }
        self.sizes()
    }

    /// Each set's size, scaled from `before` to the deployment's replicas. To stay in integers, it
    /// is not yet divided by `before`.
    ///
    /// The sets are written one by one, so after a failed write some have been scaled already.
    fn shares(&self, before: i32) -> Vec<i128> {
        let mut shares = Vec::new();
        for set in &self.sets {
            let is_scaled = set.sized_for == Some(self.replicas);
            let factor = if is_scaled { before } else { self.replicas };
            shares.push(i128::from(set.replicas) * i128::from(factor.max(1)));
        }
        shares
    }

    /// Removes up to `surplus` marked Machines. Whoever marks a Machine and scales down means that
    /// Machine, whichever set it is in.
    fn remove_marked(&mut self, mut surplus: i32) {
        for index in 0..self.sets.len() {
            if self.sets[index].sized_for == Some(self.replicas) {
                continue;
            }
            while surplus > 0 && self.sets[index].has_marked() {
                let set = &self.sets[index];
                self.set_replicas(index, set.replicas.min(set.machines.total()) - 1);
                surplus -= 1;
            }
        }
    }

    /// Keeps each set's share of the total, so that scaling neither speeds a rollout up nor undoes
    /// it.
    fn scale_in_proportion(&mut self, shares: &[i128], before: i32) {
        let all_shares: i128 = shares.iter().sum();
        let divisor = i128::from(before.max(1));
        let rounded_up = (all_shares + divisor - 1) / divisor;
        let rounded_up = i64::try_from(rounded_up).unwrap_or(i64::MAX);
        let target = rounded_up.clamp(self.replicas.into(), self.limits.max_total.into());

        // How far a set is above its share of the target, times `all_shares` to stay in integers.
        let excess = |sets: &[SetSize<'_>], index: usize| {
            i128::from(sets[index].replicas) * all_shares - shares[index] * i128::from(target)
        };

        // On a tie, the oldest set shrinks and the newest grows.
        while self.total() > target {
            let furthest_above = (0..shares.len())
                .filter(|&index| shares[index] > 0 && self.can_shrink(index))
                .max_by_key(|&index| (excess(&self.sets, index), Reverse(index)));
            let Some(index) = furthest_above else { break };
            self.shrink(index);
        }
        while self.total() < target && self.replicas > before.max(1) {
            let furthest_below = (0..shares.len())
                .filter(|&index| shares[index] > 0 && self.can_grow(index))
                .min_by_key(|&index| (excess(&self.sets, index), Reverse(index)));
            let Some(index) = furthest_below else { break };
            self.sets[index].replicas += 1;
        }
        self.available = self.sets.iter().map(SetSize::available).sum();
    }

    /// Keeps the total between the replicas and the surge limit, and otherwise moves nothing.
    fn scale_only(&mut self, newest: usize) {
        self.limit_to(newest, self.replicas);
        let above_limit = self.total() - i64::from(self.limits.max_total);
        self.shrink_oldest(self.sets.len(), above_limit, Self::can_shrink);
        self.grow(newest, self.replicas);
    }

    /// One step of a rolling update: shrinks the old sets as far as `maxUnavailable` allows, and
    /// grows the current one as far as `maxSurge` does.
    fn roll(&mut self, current: usize) {
        self.limit_to(current, self.replicas);

        // Even old Machines that are down go no faster than new ones become available, since the
        // new template may be no better.
        let old_replicas = self.total() - i64::from(self.sets[current].replicas);
        let still_needed = self.limits.min_available - self.sets[current].available();
        self.shrink_oldest(
            current,
            old_replicas - i64::from(still_needed),
            Self::can_shrink,
        );

        // Protected Machines of old sets stay, so scaling down has to take from the current set.
        let wanted = self.replicas - self.protected_outside(current);
        while self.sets[current].replicas > wanted && self.can_shrink(current) {
            self.shrink(current);
        }
        self.grow(current, self.limits.max_total);
    }

    /// One step of an OnDelete rollout: the replica of each old Machine that was deleted moves to
    /// the current set.
    fn replace_deleted(&mut self, current: usize) {
        for old in 0..current {
            self.limit_to(old, self.sets[old].machines.total());
        }

        // When scaling down, first give up the current set's replicas that are unfilled or down.
        while self.surplus() > 0
            && self.sets[current].replicas > 0
            && self.sets[current].shrinks_for_free()
        {
            self.shrink(current);
        }
        self.shrink_oldest(current, self.surplus(), |sizing, index| {
            sizing.sets[index].has_deletable_replica()
        });

        self.limit_to(current, self.replicas);
        self.grow(current, self.replicas);
    }

    /// Takes up to `allowed` replicas from the first `sets` sets. Marked Machines go first, then
    /// those that cost nothing, and then those of the oldest set.
    fn shrink_oldest(&mut self, sets: usize, allowed: i64, may_shrink: fn(&Self, usize) -> bool) {
        for _ in 0..allowed {
            let candidates = (0..sets).filter(|&index| may_shrink(self, index));
            let best = candidates.min_by_key(|&index| {
                let set = &self.sets[index];
                (!set.has_marked(), !set.shrinks_for_free())
            });
            let Some(index) = best else { break };
            self.shrink(index);
        }
    }

    /// Grows a set towards the deployment's replicas, as far as all sets stay within `max_total`.
    fn grow(&mut self, index: usize, max_total: i32) {
        let size = self.sets[index].replicas;
        // A protected Machine of another set is never replaced, so it fills one replica for good.
        let missing = self.replicas - self.protected_outside(index) - size;
        let room = i64::from(max_total) - self.total();
        if let Ok(added) = i32::try_from(room.min(missing.into()))
            && added > 0
            && self.can_grow(index)
        {
            self.set_replicas(index, size + added);
        }
    }

    /// A set may grow up to the deployment's replicas. One with surplus Machines may grow only if
    /// no other set has Machines, and none of the surplus is marked for deletion.
    ///
    /// It may be deleting the surplus right now. Growing would count those Machines as available
    /// again, and another set could be shrunk on the strength of that. It would also keep a marked
    /// Machine for which the deployment was scaled down.
    fn can_grow(&self, index: usize) -> bool {
        let set = &self.sets[index];
        if set.replicas >= self.replicas {
            return false;
        }
        let surplus = set.machines.surplus(set.replicas);
        if surplus.is_empty() {
            return true;
        }
        let sets_in_use = self.sets.iter().filter(|set| set.machines.total() > 0);
        sets_in_use.count() == 1 && !surplus.iter().any(|machine| machine.is_marked)
    }

    /// Whether `maxUnavailable` allows the set one replica fewer.
    fn can_shrink(&self, index: usize) -> bool {
        let set = &self.sets[index];
        let leaves_enough = self.available - set.shrink_cost() >= self.limits.min_available;
        set.has_deletable_replica() && (set.shrinks_for_free() || leaves_enough)
    }

    fn shrink(&mut self, index: usize) {
        let set = &mut self.sets[index];
        self.available -= set.shrink_cost();
        set.replicas -= 1;
    }

    fn limit_to(&mut self, index: usize, max_replicas: i32) {
        self.set_replicas(index, self.sets[index].replicas.min(max_replicas));
    }

    fn set_replicas(&mut self, index: usize, replicas: i32) {
        let set = &mut self.sets[index];
        self.available -= set.available();
        set.replicas = replicas;
        self.available += set.available();
    }

    /// How many protected Machines the other sets have.
    fn protected_outside(&self, index: usize) -> i32 {
        let all: i32 = self.sets.iter().map(SetSize::protected).sum();
        all - self.sets[index].protected()
    }

    fn sizes(&self) -> Vec<i32> {
        self.sets.iter().map(|set| set.replicas).collect()
    }

    fn total(&self) -> i64 {
        self.sets.iter().map(|set| i64::from(set.replicas)).sum()
    }

    /// How many replicas the sets have beyond the deployment's.
    fn surplus(&self) -> i64 {
        self.total() - i64::from(self.replicas)
    }
}
