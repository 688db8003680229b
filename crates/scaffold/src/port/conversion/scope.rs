//! Finds the steps for one object, list item or map value. No step can lead out of one of those.

use super::{
    difference::{Difference, field_at, leaves, parts},
    matching::{Leaf, Move, ancestors, common_suffix, find_moves},
    table::{Side, Sides, Step, Table, Unmatched},
};
use serde_json::Value;
use slipway_apply::json::{fields, items, text};
use slipway_core::{Location, Segment};
use slipway_parity::Shape;
use std::collections::BTreeMap;

pub(super) struct Scope<'a> {
    /// Its pattern, from the root.
    pub(super) path: Sides<Location>,
    pub(super) schema: Sides<&'a Value>,
    /// Its values, as the server showed them at both versions.
    pub(super) views: Vec<Sides<&'a Value>>,
    /// Whether the kind has a status subresource.
    pub(super) has_status: bool,
    /// The document's definitions, by the titles that schemas have.
    pub(super) definitions: &'a BTreeMap<String, Value>,
}

impl<'a> Scope<'a> {
    pub(super) fn add_steps(&self, table: &mut Table) {
        if self.schema.old == self.schema.new {
            return;
        }
        match Shape::of(self.schema.old) {
            Shape::List => self.elements("items").add_steps(table),
            Shape::Map => self.elements("additionalProperties").add_steps(table),
            Shape::Struct if Shape::of(self.schema.new) == Shape::Struct => {
                self.add_field_steps(table)
            }
            _ => {}
        }
    }

    /// The steps inside lists come before those that move the lists, so every path of a move starts
    /// as the old version has it.
    fn add_field_steps(&self, table: &mut Table) {
        let difference = Difference::between(self.schema);
        let moves = find_moves(&Sides::from_fn(|side| self.leaves(side, &difference)));

        for path in &difference.kept {
            self.field(Sides::from_fn(|_| path)).add_steps(table);
        }
        for moved in &moves {
            self.field(moved.paths.map(|path| path)).add_steps(table);
        }

        for moved in self.merge(&moves, &difference) {
            table.steps.push(Step::Moved {
                paths: moved.paths.map(|path| self.full_path(Side::Old, path)),
                evidence: moved.evidence,
                drops_empty: self.drops_empty(&moved.paths),
            });
        }
        for path in &difference.retyped {
            table
                .steps
                .push(Step::Retyped(self.full_path(Side::Old, path)));
        }
        for path in &difference.unnameable {
            table.unnameable.push(self.full_path(Side::Old, path));
        }
        for side in [Side::Old, Side::New] {
            for path in &difference.only_in[side] {
                self.add_unmoved(side, path, &moves, table);
            }
        }
    }

    fn leaves(&self, side: Side, difference: &Difference) -> Vec<Leaf<'a>> {
        let schema = self.schema[side];
        let views: Vec<&Value> = self.views.iter().map(|view| view[side]).collect();
        let leaf = |path: Location| {
            let field = field_at(schema, &path);
            let is_status = self.is_status(side, &path);
            Leaf::new(path, field, is_status, &views)
        };
        let outermost = difference.only_in[side].iter();
        outermost
            .flat_map(|path| leaves(schema, path))
            .map(leaf)
            .collect()
    }

    /// Where all of an object's fields move together, one move of the object replaces theirs.
    fn merge(&self, moves: &[Move], difference: &Difference) -> Vec<Move> {
        let moves_whole = |objects: &Sides<Location>| {
            let is_inside = |moved: &&Move| {
                let rest = Sides::from_fn(|side| moved.paths[side].below(&objects[side]));
                rest.old.is_some() && rest.old == rest.new
            };
            let count = moves.iter().filter(is_inside).count();
            [Side::Old, Side::New].into_iter().all(|side| {
                let mut outermost = difference.only_in[side].iter();
                outermost.any(|path| objects[side].below(path).is_some())
                    && leaves(self.schema[side], &objects[side]).len() == count
            })
        };

        let mut merged: Vec<Move> = Vec::new();
        for moved in moves {
            let paths = moved.paths.map(|path| path);
            let mut outermost_first = (1..=common_suffix(paths))
                .rev()
                .map(|count| ancestors(paths, count));
            let paths = outermost_first
                .find(moves_whole)
                .unwrap_or_else(|| moved.paths.clone());
            if !merged.iter().any(|earlier| earlier.paths == paths) {
                merged.push(Move {
                    paths,
                    evidence: moved.evidence,
                });
            }
        }
        merged.sort_by_key(|moved| moved.evidence);
        merged
    }

    /// Whether this is a string that Go sends even if it is unset, and that moves into an object
    /// which the old version lacks. A plain move would then create that object for every client.
    fn drops_empty(&self, paths: &Sides<Location>) -> bool {
        let is_required = |side: Side| {
            let parent = field_at(self.schema[side], &paths[side].parent());
            let definition = self.definitions.get(text(&parent["title"]));
            let required = definition.map_or(&[][..], |definition| items(&definition["required"]));
            required
                .iter()
                .any(|name| name.as_str() == paths[side].name())
        };
        let is_shown_empty =
            |view: &Sides<&Value>| paths.old.get(view.old).is_some_and(|value| value == "");

        let field = field_at(self.schema.old, &paths.old);
        Shape::of(field) == Shape::Text
            && !self.is_status(Side::Old, &paths.old)
            && field_at(self.schema.old, &paths.new.parent()).is_null()
            && !field_at(self.schema.new, &paths.old.parent()).is_null()
            && (is_required(Side::Old)
                || is_required(Side::New)
                || self.views.iter().any(is_shown_empty))
    }

    /// Adds the outermost fields at or below `path` of which no part moves.
    fn add_unmoved(&self, side: Side, path: &Location, moves: &[Move], table: &mut Table) {
        if moves
            .iter()
            .any(|moved| moved.paths[side].below(path).is_some())
        {
            for part in parts(self.schema[side], path) {
                self.add_unmoved(side, &part, moves, table);
            }
            return;
        }

        let is_status = self.is_status(side, path);
        table.unmatched.push(Unmatched {
            side,
            schema: field_at(self.schema[side], path).clone(),
            is_status,
            new_place: self.full_path(side.other(), path),
        });
        table
            .steps
            .push(Step::OnlyIn(side, self.full_path(side, path)));
    }

    fn is_status(&self, side: Side, path: &Location) -> bool {
        self.has_status && self.full_path(side, path).is_in("status")
    }

    fn full_path(&self, side: Side, path: &Location) -> Location {
        Location([self.path[side].0.as_slice(), &path.0].concat())
    }

    /// The scope of the field that has these paths in this one.
    fn field(&self, paths: Sides<&Location>) -> Self {
        let views = self.views.iter().filter_map(|view| {
            let old = paths.old.get(view.old)?;
            let new = paths.new.get(view.new)?;
            Some(Sides { old, new })
        });
        Self {
            path: Sides::from_fn(|side| self.full_path(side, paths[side])),
            schema: Sides::from_fn(|side| field_at(self.schema[side], paths[side])),
            views: views.collect(),
            ..*self
        }
    }

    /// The scope of this list's items or this map's values, whose schema is under `keyword`.
    fn elements(&self, keyword: &str) -> Self {
        let mut views = Vec::new();
        for view in &self.views {
            let lists = view.map(|value| items(value));
            if lists.old.len() == lists.new.len() {
                views.extend(
                    lists
                        .old
                        .iter()
                        .zip(lists.new)
                        .map(|(old, new)| Sides { old, new }),
                );
            }
            for (key, old) in fields(view.old) {
                views.extend(view.new.get(key).map(|new| Sides { old, new }));
            }
        }
        Self {
            path: self.path.map(|path| path.join(Segment::Each)),
            schema: Sides::from_fn(|side| &self.schema[side][keyword]),
            views,
            ..*self
        }
    }
}
