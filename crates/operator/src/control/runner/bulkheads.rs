//! Keeps the reconciles that depend on one outside service to workers of their own.

use crate::control::{controller::Bulkhead, priority::Priority, queue::Item};
use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap},
};

/// The bulkheads that have a reconcile running or waiting, by name.
#[derive(Default)]
pub(super) struct Bulkheads(HashMap<String, Compartment>);

#[derive(Default)]
struct Compartment {
    workers: usize,
    busy: usize,
    /// By priority, and then in the order that they were queued.
    waiting: BTreeMap<(Reverse<Priority>, u64), Item>,
}

impl Compartment {
    fn has_room(&self) -> bool {
        self.busy < self.workers.max(1)
    }
}

impl Bulkheads {
    /// Gives the item back if the bulkhead has a worker free. Otherwise the item waits here.
    pub(super) fn admit(&mut self, bulkhead: &Bulkhead, item: Item) -> Option<Item> {
        let Some(compartment) = self.0.get_mut(&bulkhead.name) else {
            return Some(item);
        };
        compartment.workers = bulkhead.workers;
        if compartment.has_room() {
            return Some(item);
        }
        let place = (Reverse(item.position.priority), item.position.sequence);
        compartment.waiting.insert(place, item);
        None
    }

    pub(super) fn occupy(&mut self, bulkhead: &Bulkhead) {
        let compartment = self.0.entry(bulkhead.name.clone()).or_default();
        compartment.workers = bulkhead.workers;
        compartment.busy += 1;
    }

    pub(super) fn release(&mut self, bulkhead: &Bulkhead) {
        if let Some(compartment) = self.0.get_mut(&bulkhead.name) {
            compartment.busy -= 1;
        }
        self.0
            .retain(|_, compartment| compartment.busy > 0 || !compartment.waiting.is_empty());
    }

    /// Takes an item whose bulkhead has a worker free by now.
    pub(super) fn next_ready(&mut self) -> Option<Item> {
        let (_, item) = self
            .0
            .values_mut()
            .filter(|compartment| compartment.has_room())
            .find_map(|compartment| compartment.waiting.pop_first())?;
        Some(item)
    }

    /// How many reconciles are running on the bulkheads' workers.
    pub(super) fn busy(&self) -> usize {
        self.0.values().map(|compartment| compartment.busy).sum()
    }

    pub(super) fn waiting(&self) -> usize {
        let compartments = self.0.values();
        compartments
            .map(|compartment| compartment.waiting.len())
            .sum()
    }
}
