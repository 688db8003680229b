//! Compares the schemas of an object at two versions, down to its lists and maps.

use super::table::{Side, Sides};
use serde_json::Value;
use slipway_apply::json::fields;
use slipway_core::Location;
use slipway_parity::Shape;
use std::collections::BTreeSet;

/// Its paths start at the object, and have no `[*]`.
#[derive(Debug, Default)]
pub(super) struct Difference {
    /// The outermost fields that the other version lacks.
    pub(super) only_in: Sides<Vec<Location>>,
    /// The fields that both have, with types that [fit](fits). They may differ inside.
    pub(super) kept: Vec<Location>,
    /// The fields that both have, with types that do not.
    pub(super) retyped: Vec<Location>,
    /// The fields that only one has, or has with another type, and whose names a path cannot hold.
    pub(super) unnameable: Vec<Location>,
}

impl Difference {
    pub(super) fn between(schemas: Sides<&Value>) -> Self {
        let mut difference = Self::default();
        difference.add(schemas, &Location::default());
        difference
    }

    fn add(&mut self, schemas: Sides<&Value>, parent: &Location) {
        let both = fields(&schemas.old["properties"]).chain(fields(&schemas.new["properties"]));
        let names: BTreeSet<&String> = both.map(|(name, _)| name).collect();
        for name in names {
            let path = parent.field(name);
            let field = schemas.map(|schema| &schema["properties"][name]);
            let is_in_both = !field.old.is_null() && !field.new.is_null();
            if !is_nameable(name) {
                if !is_in_both || !fits(field) {
                    self.unnameable.push(path);
                }
            } else if !is_in_both {
                let side = if field.new.is_null() {
                    Side::Old
                } else {
                    Side::New
                };
                self.only_in[side].push(path);
            } else if !fits(field) {
                self.retyped.push(path);
            } else if Shape::of(field.old) == Shape::Struct {
                self.add(field, &path);
            } else {
                self.kept.push(path);
            }
        }
    }
}

/// Whether a value of the one type is one of the other, but for the fields of its objects.
pub(super) fn fits(schemas: Sides<&Value>) -> bool {
    let shape = Shape::of(schemas.old);
    shape == Shape::of(schemas.new)
        && match shape {
            Shape::List => fits(schemas.map(|schema| &schema["items"])),
            Shape::Map => fits(schemas.map(|schema| &schema["additionalProperties"])),
            _ => true,
        }
}

/// The schema at a path of field names.
pub(super) fn field_at<'a>(schema: &'a Value, path: &Location) -> &'a Value {
    let names = path.0.iter().filter_map(|segment| segment.name());
    names.fold(schema, |schema, name| &schema["properties"][name])
}

/// The paths of the fields of the object at `path`. It is empty for what can only move as a whole.
pub(super) fn parts(schema: &Value, path: &Location) -> Vec<Location> {
    let object = field_at(schema, path);
    let names = || fields(&object["properties"]).map(|(name, _)| name);
    if object["x-kubernetes-preserve-unknown-fields"] == true
        || !names().all(|name| is_nameable(name))
    {
        return Vec::new();
    }
    names().map(|name| path.field(name)).collect()
}

/// The fields at or below `path` that have no [`parts`].
pub(super) fn leaves(schema: &Value, path: &Location) -> Vec<Location> {
    match parts(schema, path).as_slice() {
        [] => vec![path.clone()],
        parts => parts.iter().flat_map(|part| leaves(schema, part)).collect(),
    }
}

fn is_nameable(name: &str) -> bool {
    !name.is_empty() && !name.contains(['.', '[', ']', '*'])
}
