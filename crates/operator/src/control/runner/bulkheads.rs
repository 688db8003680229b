//! Keeps the reconciles that depend on one outside service to workers of their own.

use crate::control::{controller::Bulkhead, priority::Priority, queue::Item};
use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap},
};

/// The bulkheads that have a reconcile running or waiting, by name.
#[derive(Default)]
pub(super) struct Bulkheads(HashMap<String, Load>);

/// What one bulkhead is doing.
#[derive(Default)]
struct Load {
    workers: usize,
    busy: usize,
    /// By priority, and then in the order that they were queued.
    waiting: BTreeMap<(Reverse<Priority>, u64), Item>,
}

impl Load {
    fn has_room(&self) -> bool {
        self.busy < self.workers.max(1)
    }
}

impl Bulkheads {
    /// Gives the item back if the bulkhead has a worker free. Otherwise the item waits here.
    pub(super) fn admit(&mut self, bulkhead: &Bulkhead, item: Item) -> Option<Item> {
        let Some(load) = self.0.get_mut(&bulkhead.name) else {
            return Some(item);
        };
        load.workers = bulkhead.workers;
        if load.has_room() {
            return Some(item);
        }
        let place = (Reverse(item.position.priority), item.position.sequence);
        load.waiting.insert(place, item);
        None
    }

    pub(super) fn occupy(&mut self, bulkhead: &Bulkhead) {
        let load = self.0.entry(bulkhead.name.clone()).or_default();
        load.workers = bulkhead.workers;
        load.busy += 1;
    }

    pub(super) fn release(&mut self, bulkhead: &Bulkhead) {
        if let Some(load) = self.0.get_mut(&bulkhead.name) {
            load.busy -= 1;
        }
        self.0
            .retain(|_, load| load.busy > 0 || !load.waiting.is_empty());
    }

    /// Takes an item whose bulkhead has a worker free by now.
    pub(super) fn next_ready(&mut self) -> Option<Item> {
        let (_, item) = self
            .0
            .values_mut()
            .filter(|load| load.has_room())
            .find_map(|load| load.waiting.pop_first())?;
        Some(item)
    }

    /// How many reconciles are running on the bulkheads' workers.
    pub(super) fn busy(&self) -> usize {
        self.0.values().map(|load| load.busy).sum()
    }

    pub(super) fn waiting(&self) -> usize {
        let loads = self.0.values();
        loads.map(|load| load.waiting.len()).sum()
    }
}
