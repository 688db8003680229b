//! The edits that might answer a refusal.

use super::{
    messages,
    values::{KEYS, Vocabulary},
};
use crate::{Cause, Shape, Subject};
use serde_json::Value;
use slipway_core::{Location, Segment};

/// How many far-off fields are tried because a message names them.
const MAX_NAMED: usize = 4;
/// Names for a kind that takes no plain one.
const NAMES: [&str; 4] = ["a.example.invalid", "a", "192.0.2.1", "v1.example.invalid"];

/// Sets a place to a value, or unsets it.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Move {
    pub(super) location: Location,
    value: Option<Value>,
}

impl Move {
    pub(super) fn apply_to(&self, object: &Value) -> Value {
        let mut object = object.clone();
        match &self.value {
            Some(value) => self.location.insert(&mut object, value.clone()),
            None => self.location.set(&mut object, None),
        }
        object
    }
}

/// Lists the moves for one object, the likeliest first.
pub(super) struct Moves<'a> {
    pub(super) subject: &'a Subject,
    pub(super) vocabulary: &'a Vocabulary,
    pub(super) object: &'a Value,
    pub(super) found: Vec<Move>,
}

impl Moves<'_> {
    /// Adds the moves for one cause. `focus` is the last place that was edited, which gets the blame
    /// for a cause that names none.
    pub(super) fn answer(&mut self, cause: &Cause, focus: &Location) {
        if cause.field == "metadata.name" {
            for name in NAMES {
                self.push(Location::parse(&cause.field), Some(name.into()));
            }
        }
        let mut at = messages::locate(self.subject, self.object, cause);
        if at.0.is_empty() {
            at = focus.clone();
        }

        if cause.reason == "FieldValueForbidden" {
            self.remove(&at);
        }
        self.named_fields(&at, cause);
        // A server may report a fault at a struct far above the fields that have it.
        if focus.below(&at).is_some() {
            self.named_fields(&focus.parent(), cause);
        }
        self.change(&at, cause);
        self.named_fields(&at.parent(), cause);
        self.remove(&at);
        self.rearrange(&at.parent());
        if focus.below(&at).is_some() {
            self.change(focus, cause);
        }
        self.named_elsewhere(cause);
        self.rearrange(&at.parent().parent());
    }

    fn change(&mut self, at: &Location, cause: &Cause) {
        let shape = self.subject.shape_at(at);
        match (shape, at.get(self.object)) {
            _ if shape.is_scalar() || shape == Shape::Any => {
                for value in self.vocabulary.candidates(self.subject, at, &cause.message) {
                    self.push(at.clone(), Some(value));
                }
            }
            (Shape::List, Some(Value::Array(items))) if !items.is_empty() => {
                self.change(&at.join(Segment::Index(0)), cause);
            }
            (Shape::Map, Some(Value::Object(entries))) if !entries.is_empty() => {
                self.rename_keys(at);
                for key in entries.keys().take(1) {
                    self.change(&at.join(Segment::Key(key.clone())), cause);
                }
            }
            (Shape::Struct, Some(_)) => self.rearrange(at),
            _ => self.add(at),
        }
        if self.subject.shape_at(&at.parent()) == Shape::Map {
            self.rename_keys(&at.parent());
        }
    }

    fn rename_keys(&mut self, map: &Location) {
        let entries = map.get(self.object).and_then(Value::as_object);
        if let Some(value) = entries.and_then(|entries| entries.values().next()) {
            for key in KEYS {
                self.push(map.clone(), Some(serde_json::json!({key: value})));
            }
        }
    }

    /// Removes, and then adds, the fields of a struct that the cause names.
    fn named_fields(&mut self, parent: &Location, cause: &Cause) {
        let mut names = self.subject.field_names(parent);
        names.retain(|name| messages::names(cause, name));
        let is_missing = cause.reason == "FieldValueRequired";
        for name in names.iter().filter(|_| !is_missing) {
            if !cause.field.ends_with(name) {
                self.remove(&parent.field(name));
            }
        }
        for name in names {
            self.add(&parent.field(name));
        }
    }

    fn named_elsewhere(&mut self, cause: &Cause) {
        let mut patterns = self.subject.patterns();
        patterns.retain(|pattern| {
            pattern
                .name()
                .is_some_and(|name| messages::names(cause, name))
        });
        let mut places = Vec::new();
        for pattern in patterns {
            let parents = pattern.parent().find_in(self.object);
            let name = pattern.name().unwrap_or_default();
            places.extend(parents.first().map(|(parent, _)| parent.field(name)));
        }
        places.retain(|place| place.get(self.object).is_none());
        for place in places.iter().take(MAX_NAMED) {
            self.add(place);
        }
    }

    /// Switches, removes and adds the fields of a struct.
    fn rearrange(&mut self, parent: &Location) {
        let names = self.subject.field_names(parent).into_iter();
        let places: Vec<Location> = names.map(|name| parent.field(name)).collect();
        for place in &places {
            for choice in self.vocabulary.choices(self.subject, place) {
                if choice != false {
                    self.push(place.clone(), Some(choice));
                }
            }
        }
        for place in &places {
            self.remove(place);
        }
        for place in &places {
            self.add(place);
        }
    }

    fn add(&mut self, at: &Location) {
        if at
            .get(self.object)
            .is_none_or(slipway_core::field_rules::is_empty)
        {
            self.push(at.clone(), Some(self.vocabulary.best(self.subject, at)));
        }
    }

    fn remove(&mut self, at: &Location) {
        if !at.0.is_empty() && at.get(self.object).is_some() {
            self.push(at.clone(), None);
        }
    }

    fn push(&mut self, location: Location, value: Option<Value>) {
        let candidate = Move { location, value };
        if candidate.location.get(self.object) != candidate.value.as_ref()
            && !self.found.contains(&candidate)
        {
            self.found.push(candidate);
        }
    }
}
