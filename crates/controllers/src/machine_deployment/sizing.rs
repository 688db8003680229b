//! How many replicas each of a deployment's sets should have.
//!
//! Availability is counted over the Machines that will be left once every set has acted on its size, and never from a
//! set's status. So a set that is slow to act cannot make its Machines count twice.

use crate::{
    report::count,
    standing::{Health, Member, Roster},
};
use slipway_api::v1beta1::RolloutLimits;
use std::cmp::Reverse;

pub(super) struct Pool<'a> {
    pub(super) replicas: i32,
    pub(super) roster: &'a Roster,
    /// The deployment's replicas when it last sized this set.
    pub(super) sized_for: Option<i32>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mode {
    RollingUpdate,
    OnDelete,
    /// The rollout stands still, and only scaling goes on.
    Paused,
}

pub(super) struct Sizing<'a> {
    /// Oldest first. The last is the current set, or the newest while the deployment is paused.
    pools: Vec<Pool<'a>>,
    replicas: i32,
    limits: RolloutLimits,
    available: i32,
}

impl<'a> Pool<'a> {
    fn staying(&self) -> &'a [Member] {
        self.roster.split(self.replicas).1
    }

    fn available(&self) -> i32 {
        count(
            self.staying()
                .iter()
                .filter(|member| member.health == Health::Available)
                .count(),
        )
    }

    /// The Machine that one replica fewer would cost. `None` if the set has yet to make it.
    fn next_victim(&self) -> Option<&'a Member> {
        self.staying()
            .first()
            .filter(|_| self.replicas <= self.roster.total())
    }

    fn has_one_to_give(&self) -> bool {
        self.replicas > 0 && !self.next_victim().is_some_and(|victim| victim.is_protected)
    }

    fn has_marked(&self) -> bool {
        self.staying()
            .first()
            .is_some_and(|member| member.is_marked)
    }
}

impl<'a> Sizing<'a> {
    pub(super) fn new(pools: Vec<Pool<'a>>, replicas: i32, limits: RolloutLimits) -> Self {
        Self {
            available: pools.iter().map(Pool::available).sum(),
            pools,
            replicas,
            limits,
        }
    }

    /// The replicas that the deployment had, if it has been scaled since its sets were last sized.
    pub(super) fn scaled_from(&self) -> Option<i32> {
        let active = self.pools.iter().filter(|pool| pool.replicas > 0);
        active
            .filter_map(|pool| pool.sized_for)
            .filter(|before| *before != self.replicas)
            .max()
    }

    pub(super) fn resize(mut self, mode: Mode) -> Vec<i32> {
        let active = |sizing: &Self| {
            (0..sizing.pools.len())
                .filter(|index| sizing.pools[*index].replicas > 0)
                .collect::<Vec<_>>()
        };
        if let Some(before) = self.scaled_from() {
            let shares: Vec<i32> = self.pools.iter().map(|pool| pool.replicas).collect();
            let is_mid_rollout = active(&self).len() > 1;
            self.remove_marked(before - self.replicas);
            if is_mid_rollout && mode != Mode::OnDelete {
                self.scale_in_proportion(&shares, before);
            }
        }
        if let Some(current) = self.pools.len().checked_sub(1) {
            match (mode, &active(&self)[..]) {
                (Mode::Paused, active) => self.hold(active.last().copied().unwrap_or(current)),
                (Mode::RollingUpdate, _) => self.roll(current),
                (Mode::OnDelete, _) => self.replace_deleted(current),
            }
        }
        self.pools.iter().map(|pool| pool.replicas).collect()
    }

    /// Whoever marks a Machine and scales down means that Machine, whichever set it is in.
    fn remove_marked(&mut self, mut wanted: i32) {
        for index in 0..self.pools.len() {
            while wanted > 0 && self.pools[index].has_marked() {
                let pool = &self.pools[index];
                self.set(index, pool.replicas.min(pool.roster.total()) - 1);
                wanted -= 1;
            }
        }
    }

    /// Keeps each set's share, so that scaling neither speeds a rollout up nor undoes it.
    fn scale_in_proportion(&mut self, shares: &[i32], before: i32) {
        let whole: i64 = shares.iter().copied().map(i64::from).sum();
        let before = i64::from(before.max(1));
        let scaled = (whole * i64::from(self.replicas) + before - 1) / before;
        let target = scaled.clamp(self.replicas.into(), self.limits.max_total.into());
        let excess = |pool: &Pool<'_>, index: usize| {
            i64::from(pool.replicas) * whole - i64::from(shares[index]) * target
        };
        let sharing: Vec<usize> = (0..shares.len())
            .filter(|index| shares[*index] > 0)
            .collect();
        while self.total() > target {
            let possible = sharing
                .iter()
                .copied()
                .filter(|index| self.can_shrink(*index));
            let Some(index) =
                possible.max_by_key(|index| (excess(&self.pools[*index], *index), Reverse(*index)))
            else {
                break;
            };
            self.shrink(index);
        }
        while self.total() < target && i64::from(self.replicas) > before {
            let possible = sharing
                .iter()
                .copied()
                .filter(|index| self.can_grow(*index));
            let Some(index) =
                possible.min_by_key(|index| (excess(&self.pools[*index], *index), Reverse(*index)))
            else {
                break;
            };
            self.pools[index].replicas += 1;
        }
        self.available = self.pools.iter().map(Pool::available).sum();
    }

    /// Keeps the total between replicas and the surge limit, and otherwise moves nothing.
    fn hold(&mut self, newest: usize) {
        self.set(newest, self.pools[newest].replicas.min(self.replicas));
        self.shrink_old(
            self.pools.len(),
            self.total() - i64::from(self.limits.max_total),
            Self::can_shrink,
        );
        self.grow(newest, self.replicas);
    }

    fn roll(&mut self, current: usize) {
        self.set(current, self.pools[current].replicas.min(self.replicas));
        // Even old Machines that are down go no faster than new ones come up. The new template may be no better.
        let old = self.total() - i64::from(self.pools[current].replicas);
        let allowed = old + i64::from(self.pools[current].available() - self.limits.min_available);
        self.shrink_old(current, allowed, Self::can_shrink);
        // Old Machines that are protected stay, so scaling down has to take from the current set.
        let protected = count(
            self.pools[..current]
                .iter()
                .flat_map(|old| old.roster.protected())
                .count(),
        );
        while self.pools[current].replicas > self.replicas - protected && self.can_shrink(current) {
            self.shrink(current);
        }
        self.grow(current, self.limits.max_total);
    }

    fn replace_deleted(&mut self, current: usize) {
        for index in 0..current {
            self.set(
                index,
                self.pools[index]
                    .replicas
                    .min(self.pools[index].roster.total()),
            );
        }
        let surplus = |sizing: &Self| sizing.total() - i64::from(sizing.replicas);
        // Replicas that the current set has not filled yet, or that are down, are the cheapest to give up.
        while surplus(self) > 0 && self.pools[current].replicas > 0 && self.is_free(current) {
            self.shrink(current);
        }
        self.shrink_old(current, surplus(self), |sizing, index| {
            sizing.pools[index].has_one_to_give()
        });
        self.set(current, self.pools[current].replicas.min(self.replicas));
        self.grow(current, self.replicas);
    }

    /// Takes up to `allowed` replicas from the old sets: marked Machines, then those that cost nothing, then the oldest.
    fn shrink_old(&mut self, current: usize, allowed: i64, may_shrink: fn(&Self, usize) -> bool) {
        for _ in 0..allowed {
            let possible = (0..current).filter(|index| may_shrink(self, *index));
            match possible
                .min_by_key(|index| (!self.pools[*index].has_marked(), !self.is_free(*index)))
            {
                Some(index) => self.shrink(index),
                None => break,
            }
        }
    }

    fn grow(&mut self, current: usize, max_total: i32) {
        let pool = &self.pools[current];
        // A protected Machine of an old set is never replaced, so it fills one of the replicas for good.
        let old_pools = self
            .pools
            .iter()
            .enumerate()
            .filter(|(index, _)| *index != current);
        let protected = count(
            old_pools
                .flat_map(|(_, old)| old.roster.protected())
                .count(),
        );
        let room = (i64::from(max_total) - self.total())
            .min((self.replicas - protected - pool.replicas).into());
        if let (Ok(room @ 1..), true) = (i32::try_from(room), self.can_grow(current)) {
            self.set(current, pool.replicas + room);
        }
    }

    /// A set with surplus Machines may be deleting them right now. Growing it would count them as available again, to
    /// be spent in another set, or reprieve a Machine that was marked and paid for.
    fn can_grow(&self, index: usize) -> bool {
        let pool = &self.pools[index];
        let surplus = pool.roster.split(pool.replicas).0;
        let is_alone = self
            .pools
            .iter()
            .filter(|pool| pool.roster.total() > 0)
            .count()
            == 1;
        pool.replicas < self.replicas && surplus.iter().all(|member| is_alone && !member.is_marked)
    }

    fn is_free(&self, index: usize) -> bool {
        self.pools[index]
            .next_victim()
            .is_none_or(|victim| victim.health <= Health::Unready)
    }

    fn can_shrink(&self, index: usize) -> bool {
        let pool = &self.pools[index];
        let cost = i32::from(
            pool.next_victim()
                .is_some_and(|victim| victim.health == Health::Available),
        );
        pool.has_one_to_give()
            && (self.is_free(index) || self.available - cost >= self.limits.min_available)
    }

    fn shrink(&mut self, index: usize) {
        let pool = &mut self.pools[index];
        self.available -= i32::from(
            pool.next_victim()
                .is_some_and(|victim| victim.health == Health::Available),
        );
        pool.replicas -= 1;
    }

    fn set(&mut self, index: usize, replicas: i32) {
        let pool = &mut self.pools[index];
        self.available -= pool.available();
        pool.replicas = replicas;
        self.available += pool.available();
    }

    fn total(&self) -> i64 {
        self.pools.iter().map(|pool| i64::from(pool.replicas)).sum()
    }
}
