//! Decides which waiting object goes first.

use crate::cache::Key;
use std::collections::BTreeMap;

/// One turn in this many goes to the object that has waited longest, whatever its priority. A
/// steady stream of changes would otherwise starve the lower priorities.
const OLDEST_FIRST_EVERY: u64 = 8;

/// How soon an object should be reconciled, from the lowest to the highest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Priority {
    /// It was there when the controller started. Most such objects need no work.
    Listed,
    /// Its controller's `is_bulk` says that it is much work.
    Bulk,
    /// It has changed, or a timer or another object has asked for it.
    Normal,
    /// It is new, and its controller's `is_urgent` says that somebody is waiting for it.
    Urgent,
}

/// An object's place in the queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Position {
    pub(super) priority: Priority,
    /// Counts up as objects are queued. An object keeps its number when its priority changes.
    pub(super) sequence: u64,
}

/// Keys by priority, and first in, first out within each priority.
#[derive(Default)]
pub(super) struct PriorityQueue {
    levels: BTreeMap<Priority, BTreeMap<u64, Key>>,
    turns: u64,
}

impl PriorityQueue {
    pub(super) fn insert(&mut self, position: Position, key: Key) {
        let level = self.levels.entry(position.priority).or_default();
        level.insert(position.sequence, key);
    }

    pub(super) fn remove(&mut self, position: Position) -> Option<Key> {
        let level = self.levels.get_mut(&position.priority)?;
        level.remove(&position.sequence)
    }

    /// Takes the next key, among the priorities that `is_allowed` accepts.
    pub(super) fn pop(&mut self, is_allowed: impl Fn(Priority) -> bool) -> Option<(Key, Position)> {
        let heads = self
            .levels
            .iter()
            .filter(|(priority, _)| is_allowed(**priority))
            .filter_map(|(&priority, level)| {
                let (&sequence, _) = level.first_key_value()?;
                Some(Position { priority, sequence })
            });

        let turn = self.turns + 1;
        let position = if turn.is_multiple_of(OLDEST_FIRST_EVERY) {
            heads.min_by_key(|head| head.sequence)?
        } else {
            heads.max_by_key(|head| head.priority)?
        };
        self.turns = turn;

        let key = self.remove(position)?;
        Some((key, position))
    }

    pub(super) fn len(&self) -> usize {
        self.levels.values().map(BTreeMap::len).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::{Priority::*, *};

    /// Each key is named after its place in `priorities`.
    fn queue_of(priorities: &[Priority]) -> PriorityQueue {
        let mut queue = PriorityQueue::default();
        for (sequence, &priority) in (0..).zip(priorities) {
            let key = Key::new("", &sequence.to_string());
            queue.insert(Position { priority, sequence }, key);
        }
        queue
    }

    fn drain(queue: &mut PriorityQueue, is_allowed: fn(Priority) -> bool) -> String {
        let mut names = Vec::new();
        while let Some((key, _)) = queue.pop(is_allowed) {
            names.push(key.to_string());
        }
        names.join(" ")
    }

    #[test]
    fn higher_priorities_go_first_and_equal_ones_in_order() {
        let mut queue = queue_of(&[Listed, Normal, Bulk, Urgent, Normal, Urgent]);
        assert_eq!(drain(&mut queue, |_| true), "3 5 1 4 2 0");
    }

    #[test]
    fn a_priority_that_is_not_allowed_waits_and_holds_up_no_other() {
        let mut queue = queue_of(&[Bulk, Listed, Normal]);
        assert_eq!(drain(&mut queue, |priority| priority != Bulk), "2 1");
        assert_eq!(queue.len(), 1);
    }

    #[test]
    fn a_low_priority_does_not_starve() {
        let mut priorities = [Urgent; 10];
        priorities[0] = Listed;
        let mut queue = queue_of(&priorities);
        assert_eq!(drain(&mut queue, |_| true), "1 2 3 4 5 6 7 0 8 9");
    }
}
