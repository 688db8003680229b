//! A line in which a crowd of objects cannot hold up a single one.

use crate::Key;
use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap, VecDeque},
};

/// Objects whose names differ only after the last dash share a lane, as one owner's generated names do.
///
/// Every other turn goes to the shortest lane, and the rest to whoever has waited longest. Neither takes the lanes
/// in rotation, which would drag out every owner's changes and have it write its status for each.
#[derive(Default)]
pub(super) struct Lanes {
    waiting: HashMap<Key, VecDeque<(Ticket, Key)>>,
    by_age: BTreeMap<Ticket, Key>,
    by_length: BTreeMap<(usize, Reverse<Ticket>), Key>,
    last_ticket: Ticket,
    was_shortest: bool,
}

type Ticket = u64;

impl Lanes {
    pub(super) fn push(&mut self, key: Key) {
        let lane = Key::new(
            key.namespace(),
            key.name()
                .rsplit_once('-')
                .map_or(key.name(), |(stem, _)| stem),
        );
        self.last_ticket += 1;
        let ticket = self.last_ticket;
        self.change(lane, |waiting| waiting.push_back((ticket, key)));
    }

    pub(super) fn pop(&mut self) -> Option<Key> {
        let lane = if self.was_shortest {
            self.by_age.values().next()
        } else {
            self.by_length.values().next()
        }?;
        let (_, key) = self.change(lane.clone(), VecDeque::pop_front)?;
        self.was_shortest = !self.was_shortest;
        Some(key)
    }

    pub(super) fn len(&self) -> usize {
        self.waiting.values().map(VecDeque::len).sum()
    }

    fn change<T>(
        &mut self,
        lane: Key,
        change: impl FnOnce(&mut VecDeque<(Ticket, Key)>) -> T,
    ) -> T {
        let mut waiting = self.waiting.remove(&lane).unwrap_or_default();
        if let Some((first, _)) = waiting.front() {
            self.by_age.remove(first);
            self.by_length.remove(&(waiting.len(), Reverse(*first)));
        }
        let result = change(&mut waiting);
        if let Some((first, _)) = waiting.front() {
            self.by_age.insert(*first, lane.clone());
            self.by_length
                .insert((waiting.len(), Reverse(*first)), lane.clone());
            self.waiting.insert(lane, waiting);
        }
        result
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_newcomer_passes_the_crowds_which_still_move() {
        let mut lanes = Lanes::default();
        let mut serve = |arrivals: &str, count| {
            arrivals
                .split_whitespace()
                .for_each(|name| lanes.push(Key::new("default", name)));
            Vec::from_iter((0..count).filter_map(|_| Some(lanes.pop()?.name().to_owned())))
                .join(" ")
        };
        assert_eq!(
            serve("a-1 a-2 a-3 a-4 a-5 b-1 b-2 b-3 b-4 b-5 c-1 c-2 c-3 c-4", 4),
            "c-1 a-1 c-2 a-2"
        );
        assert_eq!(
            serve("x y", 99),
            "y a-3 x a-4 a-5 b-1 c-3 b-2 c-4 b-3 b-4 b-5"
        );
    }
}
