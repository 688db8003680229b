//! A line in which a crowd of objects cannot hold up a single one.

use crate::Key;
use std::collections::{HashMap, VecDeque};

/// Objects whose names differ only after the last dash share a lane, as one owner's generated names do. Lanes take
/// turns, and every other turn goes to a lane that has only just formed.
#[derive(Default)]
pub(super) struct Lanes {
    waiting: HashMap<Key, VecDeque<Key>>,
    new: VecDeque<Key>,
    old: VecDeque<Key>,
    was_new: bool,
}

impl Lanes {
    pub(super) fn push(&mut self, key: Key) {
        let lane = Key::new(key.namespace(), key.name().rsplit_once('-').map_or(key.name(), |(stem, _)| stem));
        let waiting = self.waiting.entry(lane.clone()).or_default();
        self.new.extend(waiting.is_empty().then_some(lane));
        waiting.push_back(key);
    }

    pub(super) fn pop(&mut self) -> Option<Key> {
        self.was_new = !self.new.is_empty() && (!self.was_new || self.old.is_empty());
        let lane = if self.was_new { self.new.pop_front() } else { self.old.pop_front() }?;
        let waiting = self.waiting.get_mut(&lane)?;
        let key = waiting.pop_front();
        if waiting.is_empty() {
            self.waiting.remove(&lane);
        } else {
            self.old.push_back(lane);
        }
        key
    }

    pub(super) fn len(&self) -> usize {
        self.waiting.values().map(VecDeque::len).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_newcomer_passes_the_crowds_which_still_move() {
        let mut lanes = Lanes::default();
        let mut serve = |arrivals: &str, count| {
            arrivals.split_whitespace().for_each(|name| lanes.push(Key::new("default", name)));
            Vec::from_iter((0..count).filter_map(|_| Some(lanes.pop()?.name().to_owned()))).join(" ")
        };
        assert_eq!(serve("a-1 a-2 a-3 a-4 b-1 b-2 b-3", 4), "a-1 a-2 b-1 a-3");
        assert_eq!(serve("x y", 9), "x b-2 y a-4 b-3");
    }
}
