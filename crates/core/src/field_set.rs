//! Reads and writes the FieldsV1 format, in which `managedFields` name a manager's fields.
//!
//! A field set is a tree of JSON objects. The key `f:NAME` stands for a field or a map's key,
//! `k:{KEYS}` for the list item with those keys, `v:VALUE` for an item of a set, and `i:INDEX` for
//! one by position. A manager has a member itself if its children are empty or include `.`.

use crate::{
    location::{Location, Segment},
    schema::{Merge, Schema},
};
use serde_json::{Map, Value, json};
use std::collections::{BTreeSet, HashMap};

/// Finds the children of one value by their keys in a field set.
pub(crate) struct Children<'a> {
    parent: &'a Value,
    /// A list's indices by the text of each item's key, for each set of key fields. A set's items
    /// have none, and are their own keys.
    indices: HashMap<Vec<String>, HashMap<String, usize>>,
}

impl<'a> Children<'a> {
    pub(crate) fn of(parent: &'a Value) -> Self {
        Self {
            parent,
            indices: HashMap::new(),
        }
    }

    pub(crate) fn find(&mut self, key: &str) -> Option<(Segment, &'a Value)> {
        let segment = match key.split_once(':')? {
            ("f", name) => Segment::Field(name.to_owned()),
            ("i", index) => Segment::Index(index.parse().ok()?),
            (marker, text) => {
                let wanted: Value = serde_json::from_str(text).ok()?;
                let fields = wanted.as_object().filter(|_| marker == "k");
                let names = fields.into_iter().flat_map(Map::keys).cloned().collect();
                let items = self.parent.as_array()?.iter().enumerate();
                let indices = self.indices.entry(names).or_insert_with_key(|names| {
                    items
                        .rev()
                        .map(|(index, item)| (identity(item, names).to_string(), index))
                        .collect()
                });
                Segment::Index(*indices.get(&wanted.to_string())?)
            }
        };
        let child = segment.get(self.parent)?;
        Some((segment, child))
    }
}

/// These fields of a list item, or the item itself if there are none.
fn identity(item: &Value, names: &[String]) -> Value {
    if names.is_empty() {
        return item.clone();
    }
    let fields = names.iter().map(|name| (name.clone(), item[name].clone()));
    fields.filter(|(_, field)| !field.is_null()).collect()
}

/// A field that a field set names, in two states of an object.
pub(crate) struct Change<'a> {
    /// Where the earlier state has it.
    pub(crate) location: Location,
    pub(crate) after: Option<&'a Value>,
}

/// The innermost fields of `field_set` that `before` has, and that are different in `after`. Those
/// that the field set `except` names too are left out.
pub(crate) fn changes<'a>(
    field_set: &Value,
    except: &Value,
    before: &Value,
    after: &'a Value,
) -> Vec<Change<'a>> {
    let mut found = Vec::new();
    let mut earlier = Children::of(before);
    let mut later = Children::of(after);
    for (key, below) in field_set.as_object().into_iter().flatten() {
        let Some((segment, before)) = earlier.find(key) else {
            continue;
        };
        let after = later.find(key).map(|(_, after)| after);
        if after == Some(before) {
            continue;
        }
        if *below == json!({}) && except[key].is_null() {
            found.push(Change {
                location: Location(vec![segment.clone()]),
                after,
            });
        }
        for mut change in changes(below, &except[key], before, after.unwrap_or(&Value::Null)) {
            change.location.0.insert(0, segment.clone());
            found.push(change);
        }
    }
    found
}

/// The locations in `object` that a field set names. One that is managed as a whole ends in
/// [`Segment::All`].
pub(crate) fn read(field_set: &Value, object: &Value, schema: &Schema) -> Vec<Location> {
    let mut found = Vec::new();
    read_below(field_set, object, &Location::default(), &mut found);
    for location in &mut found {
        if schema
            .find(location)
            .is_some_and(|schema| schema.merge == Merge::Atomic)
        {
            location.0.push(Segment::All);
        }
    }
    found
}

fn read_below(field_set: &Value, value: &Value, location: &Location, found: &mut Vec<Location>) {
    let mut values = Children::of(value);
    for (key, children) in field_set.as_object().into_iter().flatten() {
        if let Some((segment, child)) = values.find(key) {
            let location = location.join(segment);
            read_below(children, child, &location, found);
            if *children == json!({}) || children.get(".").is_some() {
                found.push(location);
            }
        }
    }
}

/// The members of a field set that cover these locations, as far as `object` has them.
///
/// A pattern stands for all that matches it. What lies inside an atomic list or object is covered
/// by that as a whole.
pub(crate) fn members(
    locations: &[Location],
    object: &Value,
    schema: &Schema,
) -> BTreeSet<Location> {
    let mut found = BTreeSet::new();
    for location in locations {
        expand(&location.0, object, schema, Location::default(), &mut found);
    }
    found
}

fn expand(
    rest: &[Segment],
    value: &Value,
    schema: &Schema,
    location: Location,
    found: &mut BTreeSet<Location>,
) {
    let is_leaf = rest.is_empty() || schema.merge == Merge::Atomic;
    if is_leaf || rest == [Segment::All] {
        found.insert(location.clone());
    }
    let (segments, rest) = match rest {
        _ if is_leaf => return,
        [Segment::All] => (Segment::children(value), rest),
        [Segment::Each, rest @ ..] => (Segment::children(value), rest),
        [Segment::Key(name), rest @ ..] => (vec![Segment::Field(name.clone())], rest),
        _ => (rest[..1].to_vec(), &rest[1..]),
    };
    for segment in segments {
        if let Some(child) = segment.get(value)
            && let Some(child_schema) = schema.child(&segment)
        {
            let location = location.join(segment);
            // Nothing says how a list of unknown content merges, so it is atomic.
            let is_opaque_list = child.is_array() && child_schema.merge == Merge::Granular;
            expand(
                if is_opaque_list { &[] } else { rest },
                child,
                child_schema,
                location,
                found,
            );
        }
    }
}

/// The field set of these [`members`].
pub(crate) fn write(members: &BTreeSet<Location>, object: &Value, schema: &Schema) -> Value {
    let mut field_set = json!({});
    // A parent sorts before its children, so in reverse it finds them already there.
    for member in members.iter().rev() {
        let mut node = &mut field_set;
        let mut location = Location::default();
        for segment in &member.0 {
            let merge = schema.find(&location).map(|parent| &parent.merge);
            location.0.push(segment.clone());
            let key = key_of(segment, location.get(object).unwrap_or(&Value::Null), merge);
            node = &mut node[key];
        }
        if node.is_null() {
            *node = json!({});
        } else {
            node["."] = json!({});
        }
    }
    field_set
}

/// Finds a location of `object` in another state of it, where list items may have other indices.
/// Returns how far it gets there, and the segments that are missing.
pub(crate) fn find_again<'a>(
    location: &'a Location,
    object: &Value,
    other: &Value,
    schema: &Schema,
) -> (Location, &'a [Segment]) {
    let mut here = Location::default();
    let mut there = Location::default();
    for (depth, segment) in location.0.iter().enumerate() {
        let merge = schema.find(&here).map(|parent| &parent.merge);
        here.0.push(segment.clone());
        let key = key_of(segment, here.get(object).unwrap_or(&Value::Null), merge);
        match there
            .get(other)
            .and_then(|parent| Children::of(parent).find(&key))
        {
            Some((segment, _)) => there.0.push(segment),
            None => return (there, &location.0[depth..]),
        }
    }
    (there, &[])
}

fn key_of(segment: &Segment, value: &Value, parent: Option<&Merge>) -> String {
    match (segment.name(), parent) {
        (Some(name), _) => format!("f:{name}"),
        (None, Some(Merge::Keys(names))) => format!("k:{}", identity(value, names)),
        (None, _) => format!("v:{value}"),
    }
}
