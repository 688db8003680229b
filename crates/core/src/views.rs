//! One object as each version shows it, and where a field of one version is in another.

use crate::{
    Kind,
    conversion::{GapIndices, Side, Sides},
    location::Location,
    versions::{Hop, Version},
};
use serde_json::Value;
use std::cell::{Cell, OnceCell};

/// It converts the object to a version when that is first needed.
pub(crate) struct Views<'a> {
    kind: &'a Kind,
    object: &'a Value,
    views: Vec<OnceCell<Value>>,
    /// For each conversion, the list items that its two versions leave out.
    gaps: Vec<OnceCell<Sides<GapIndices>>>,
    probes_left: Cell<usize>,
}

impl<'a> Views<'a> {
    pub(crate) fn new(kind: &'a Kind, object: &'a Value) -> Self {
        Self {
            kind,
            object,
            views: vec![OnceCell::new(); kind.versions.all.len()],
            gaps: vec![OnceCell::new(); kind.versions.edges.len()],
            probes_left: Cell::new(usize::MAX),
        }
    }

    /// Limits how many locations are traced through whole-object conversions. Any further one is
    /// taken to stay where it is.
    pub(crate) fn with_max_probes(self, count: usize) -> Self {
        self.probes_left.set(count);
        self
    }

    /// The object at this version, or null if it is not of the kind.
    pub(crate) fn at(&self, version: &Version) -> &Value {
        let convert = || self.kind.convert(self.object, &version.name);
        self.views[version.index].get_or_init(|| convert().unwrap_or_default())
    }

    /// The locations at `to` that hold what `from` has at `location`. A location that ends in
    /// `Segment::All` is not a copy of it, but computed from it.
    pub(crate) fn translate(
        &self,
        location: &Location,
        from: &Version,
        to: &Version,
    ) -> Vec<Location> {
        let mut locations = vec![location.clone()];
        for hop in self.kind.versions.route(from, to) {
            locations = locations
                .iter()
                .flat_map(|location| self.cross(hop, location))
                .collect();
        }
        locations
    }

    fn cross(&self, hop: Hop<'_>, location: &Location) -> Vec<Location> {
        let Hop { edge, from } = hop;
        if edge.converter.is_whole() {
            let Some(left) = self.probes_left.get().checked_sub(1) else {
                return vec![location.clone()];
            };
            self.probes_left.set(left);
        }

        let view = |side: Side| self.at(&self.kind.versions.all[edge.ends[side]]);
        let gaps = self.gaps[edge.index]
            .get_or_init(|| Sides::from_fn(|side| edge.converter.gaps_in(view(side), side)));
        let targets = edge
            .converter
            .translate(&gaps[from].open(location), from, view);
        targets
            .iter()
            .map(|target| gaps[from.other()].close(target))
            .collect()
    }

    /// The one location to name in a message: a field that the object has at `to` if there is one,
    /// and in any case a field that `to` knows.
    pub(crate) fn locate(&self, location: &Location, from: &Version, to: &Version) -> Location {
        let translated = self.translate(location, from, to);
        let mut candidates = translated.iter().map(Location::without_all);
        let first = candidates.clone().next().unwrap_or_default();
        let is_set = |candidate: &Location| {
            let value = candidate.get(self.at(to));
            value.is_some_and(|value| !value.is_null())
        };
        let mut found = match translated.len() {
            1 => first,
            _ => candidates.find(is_set).unwrap_or(first),
        };

        // An object that only groups moved fields has no counterpart, so its parent stands in.
        if from.schema.find(location).is_some() {
            while found.0.len() > 1 && to.schema.find(&found).is_none() {
                found.0.pop();
            }
        }
        found
    }
}
