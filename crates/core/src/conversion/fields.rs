//! Converts field by field, as a table says.

use super::{
    definition::Definition,
    document::Document,
    dotted::ancestors,
    endpoints::Endpoints,
    error::TableError,
    outline::Outline,
    preserved::PreservedField,
    report::Report,
    scope::Scope,
    side::{Side, Sides},
    spelling::Spelling,
    step::{Action, follow},
    steps::Steps,
    table::Conversion,
};
use crate::{
    location::Location,
    schema::{Schema, Shape},
};
use serde_json::Value;
use std::collections::BTreeSet;

/// A table, bound to its API group and to the schemas of its two versions.
///
/// Spellings and preserved fields outside lists have annotations that people read and edit, so they
/// are dealt with here. All else is among the `steps`.
#[derive(Debug)]
pub(crate) struct FieldConverter {
    pub(super) spellings: Vec<Spelling>,
    pub(super) only_in: Sides<Vec<PreservedField>>,
    pub(super) steps: Steps,
    /// Objects that only one side has, and that are empty once the table has taken their fields
    /// out. The innermost come first.
    parents: Sides<Vec<(Scope, String)>>,
}

impl FieldConverter {
    pub(super) fn new(table: Conversion, endpoints: &Endpoints<'_>) -> Result<Self, TableError> {
        let mut first = Vec::new();
        let mut last = Vec::new();
        let only_in = Sides::try_from_fn(|side| {
            let mut fields = Vec::new();
            for path in &table.only_in[side] {
                if Scope::parse(path)?.0.is_root() {
                    let schema = endpoints.schemas[side];
                    fields.push(PreservedField::new(path, &endpoints.prefix, schema));
                } else if side == Side::Old {
                    first.push(Definition::new(&[path], &[], Action::Preserve));
                } else {
                    last.push(Definition::new(&[], &[path], Action::Preserve));
                }
            }
            Ok(fields)
        })?;

        let mut spellings = Vec::new();
        for mut spelling in table.spellings {
            let definition = Definition::spelling(&spelling.usual, &spelling.other, &spelling.new);
            if definition.clone().into_step()?.scope.is_root() {
                spelling.annotation.insert_str(0, &endpoints.prefix);
                spellings.push(spelling);
            } else {
                first.push(definition);
            }
        }

        let definitions = first.into_iter().chain(table.definitions).chain(last);
        let steps = definitions
            .map(Definition::into_step)
            .collect::<Result<_, _>>()?;
        let steps = Steps::new(steps, endpoints)?;

        let parents = Sides::try_from_fn(|side| {
            let mut parents = Vec::new();
            if side == Side::Old {
                for path in &table.always_empty {
                    parents.push(Scope::parse(path)?);
                }
            }
            let mut taken = steps.taken_fields(side);
            let preserved = only_in[side].iter();
            taken.extend(preserved.map(|field| (Scope::default(), field.path.clone())));
            parents.extend(missing_parents(endpoints.schemas[side.other()], &taken));
            Ok(parents)
        })?;

        Ok(Self {
            spellings,
            only_in,
            steps,
            parents,
        })
    }

    pub(super) fn add_to_outline(&self, outline: &mut Outline) {
        for spelling in &self.spellings {
            // Moves usually go on to rearrange what such a field holds.
            outline.add(&Location::parse(&spelling.usual).0);
            outline.add(&Location::parse(&spelling.other).0);
        }
        self.steps.add_to_outline(outline);
    }

    pub(super) fn convert(&self, document: &mut Document<'_>, from: Side, report: &mut Report) {
        // These annotations are removed first, so that they leave room for the ones that are added.
        let to_restore = remove_annotations(&self.only_in[from.other()], document);
        let originals = self.steps.take_originals(document, from);

        for field in &self.only_in[from] {
            report.lacks_room |= !field.preserve(document);
        }
        if from == Side::Old {
            for spelling in &self.spellings {
                report.lacks_room |= !spelling.to_new(document);
            }
        }
        let lost = self.steps.run(document, from, &originals, report);
        if from == Side::New {
            for spelling in &self.spellings {
                spelling.to_old(document);
            }
        }
        for (scope, parent) in &self.parents[from] {
            scope.visit(document, |_, item| item.remove_if_empty(parent));
        }

        for (field, annotation) in to_restore {
            field.restore(document, &annotation);
        }
        self.steps.keep(document, from, lost, report);
    }

    /// Where the other version has what is at `location`. `old_object` gives the object at the old
    /// version, which decides between two spellings.
    pub(super) fn translate<'a>(
        &self,
        location: &Location,
        from: Side,
        old_object: impl Fn() -> &'a Value,
    ) -> Vec<Location> {
        let mut found = vec![location.clone()];
        for field in &self.only_in[from] {
            let path = Location::parse(&field.path);
            let annotation = Location::annotation(&field.annotation);
            if location.below(&path).is_some() {
                return vec![annotation];
            }
            found = follow_all(&found, path, annotation, true);
        }

        if from == Side::Old {
            for spelling in &self.spellings {
                for name in [&spelling.usual, &spelling.other] {
                    let new = Location::parse(&spelling.new);
                    found = follow_all(&found, Location::parse(name), new, true);
                }
            }
        }
        found = self.steps.translate(found, from);
        if from == Side::New {
            for spelling in &self.spellings {
                let old = Location::parse(spelling.name_in(old_object()));
                found = follow_all(&found, Location::parse(&spelling.new), old, true);
            }
        }

        for field in &self.only_in[from.other()] {
            let annotation = Location::annotation(&field.annotation);
            found = follow_all(&found, annotation, Location::parse(&field.path), false);
        }
        found
    }
}

fn follow_all(locations: &[Location], from: Location, to: Location, moves: bool) -> Vec<Location> {
    let sources = [from];
    let targets = [to];
    locations
        .iter()
        .flat_map(|location| follow(location, &sources, &targets, moves))
        .collect()
}

/// The objects above these fields that are no objects in `target`, innermost first.
fn missing_parents(target: &Schema, fields: &[(Scope, String)]) -> Vec<(Scope, String)> {
    let mut missing = BTreeSet::new();
    for (scope, field) in fields {
        for parent in ancestors(field) {
            let there = target
                .find(&scope.pattern(parent))
                .map(|schema| &schema.shape);
            if !matches!(there, Some(Shape::Struct(_) | Shape::Map(_) | Shape::Any)) {
                missing.insert((scope.clone(), parent.to_owned()));
            }
        }
    }
    missing.into_iter().rev().collect()
}

/// Removes these fields' annotations, and returns each field that had one with its text.
fn remove_annotations<'a>(
    fields: &'a [PreservedField],
    document: &mut Document<'_>,
) -> Vec<(&'a PreservedField, String)> {
    let mut removed = Vec::new();
    for field in fields {
        if let Some(annotation) = document.remove_annotation(&field.annotation) {
            removed.push((field, annotation));
        }
    }
    removed
}
