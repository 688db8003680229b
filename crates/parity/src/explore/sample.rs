//! Picks a few varied objects out of many.

use crate::Subject;
use serde_json::Value;
use slipway_core::Location;
use std::collections::BTreeSet;

/// Keeps each object that sets a field which no kept one does, and the first few whatever they set.
pub struct Sampler {
    /// The places that no kept object has set.
    unseen: BTreeSet<Location>,
    limit: usize,
    kept: Vec<Value>,
}

impl Sampler {
    const ALWAYS_KEPT: usize = 3;

    /// It will keep at most `limit` objects.
    pub fn new(subject: &Subject, limit: usize) -> Self {
        Self {
            unseen: subject.patterns().into_iter().collect(),
            limit,
            kept: Vec::new(),
        }
    }

    /// An object that is being deleted is passed over, since it may not be updated freely.
    pub fn offer(&mut self, object: Value) {
        if self.kept.len() >= self.limit || !object["metadata"]["deletionTimestamp"].is_null() {
            return;
        }
        let before = self.unseen.len();
        self.unseen
            .retain(|pattern| pattern.find_in(&object).is_empty());
        if self.unseen.len() < before || self.kept.len() < Self::ALWAYS_KEPT {
            self.kept.push(object);
        }
    }

    /// The objects that it kept, in the order in which they were offered.
    pub fn finish(self) -> Vec<Value> {
        self.kept
    }
}
