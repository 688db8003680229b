//! Makes the objects of a group take turns, in the order that they came.

use crate::{cache::Key, control::queue::Item};
use std::collections::{HashMap, VecDeque};

/// The groups that are busy, by name.
#[derive(Default)]
pub(super) struct Groups(HashMap<String, Group>);

#[derive(Default)]
struct Group {
    /// The object whose turn is next, while it is on its way through the queue. Without this, an
    /// object of a higher priority could take every turn.
    reserved_for: Option<Key>,
    waiting: VecDeque<Item>,
}

impl Groups {
    /// Gives the item back if it is its turn. Otherwise the item waits here.
    pub(super) fn acquire(&mut self, name: &str, item: Item) -> Option<Item> {
        let Some(group) = self.0.get_mut(name) else {
            self.0.insert(name.to_owned(), Group::default());
            return Some(item);
        };
        if group.reserved_for.take_if(|key| *key == item.key).is_some() {
            return Some(item);
        }
        group.waiting.push_back(item);
        None
    }

    /// Ends a turn. Returns the item whose turn is next, which must go back into the queue.
    pub(super) fn release(&mut self, name: &str) -> Option<Item> {
        let group = self.0.get_mut(name)?;
        let Some(next) = group.waiting.pop_front() else {
            self.0.remove(name);
            return None;
        };
        group.reserved_for = Some(next.key.clone());
        Some(next)
    }

    /// The group whose next turn is reserved for this object.
    pub(super) fn reserved_for(&self, key: &Key) -> Option<String> {
        let is_reserved = |group: &Group| group.reserved_for.as_ref() == Some(key);
        let (name, _) = self.0.iter().find(|(_, group)| is_reserved(group))?;
        Some(name.clone())
    }
}
