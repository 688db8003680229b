//! Runs a conversion table in either direction.

use super::{
    document::Document,
    dotted::ancestors,
    preserved::PreservedField,
    spelling::Spelling,
    table::{Conversion, Move},
};
use crate::{Path, schema::Schema};
use serde_json::{Value, json};
use std::collections::BTreeSet;

/// A table, bound to its API group and to the schemas of its two versions.
#[derive(Debug)]
pub(crate) struct Converter {
    pub(crate) spellings: Vec<Spelling>,
    moves: Vec<Move>,
    pub(crate) only_in_old: Vec<PreservedField>,
    pub(crate) only_in_new: Vec<PreservedField>,
    /// Objects that only the old version has, and that are empty once the table has taken their
    /// fields out. The innermost come first.
    old_parents: Vec<String>,
    /// The same for the new version.
    new_parents: Vec<String>,
}

impl Converter {
    pub(crate) fn new(table: Conversion, group: &str, old: &Schema, new: &Schema) -> Self {
        let prefix = format!("conversion.{group}/");

        let mut spellings = table.spellings;
        for spelling in &mut spellings {
            spelling.annotation.insert_str(0, &prefix);
        }

        let moved_from = table.moves.iter().map(|field| &field.old);
        let mut old_parents = table.always_empty;
        old_parents.extend(missing_parents(new, moved_from.chain(&table.only_in_old)));

        let moved_to = table.moves.iter().map(|field| &field.new);
        let new_parents = missing_parents(old, moved_to.chain(&table.only_in_new));

        Self {
            spellings,
            moves: table.moves,
            only_in_old: preserved_fields(&table.only_in_old, &prefix, old),
            only_in_new: preserved_fields(&table.only_in_new, &prefix, new),
            old_parents,
            new_parents,
        }
    }

    /// Converts from the old version to the new one. Returns whether the annotations had room for
    /// all that had to be preserved.
    pub(crate) fn to_new(&self, document: &mut Document<'_>) -> bool {
        // These annotations are removed first, so that they leave room for the ones that are added.
        let to_restore = remove_annotations(&self.only_in_new, document);

        let mut has_room = true;
        for field in &self.only_in_old {
            has_room &= field.preserve(document);
        }
        for spelling in &self.spellings {
            has_room &= spelling.to_new(document);
        }
        for field in &self.moves {
            move_field(document, &field.old, &field.new);
        }
        for parent in &self.old_parents {
            document.remove_if_empty(parent);
        }
        for (field, annotation) in to_restore {
            field.restore(document, &annotation);
        }

        ensure_metadata(document);
        has_room
    }

    /// Undoes the steps of [`to_new`](Self::to_new), in reverse order.
    pub(crate) fn to_old(&self, document: &mut Document<'_>) -> bool {
        let to_restore = remove_annotations(&self.only_in_old, document);

        let mut has_room = true;
        for field in &self.only_in_new {
            has_room &= field.preserve(document);
        }
        for field in self.moves.iter().rev() {
            move_field(document, &field.new, &field.old);
        }
        for spelling in &self.spellings {
            spelling.to_old(document);
        }
        for parent in &self.new_parents {
            document.remove_if_empty(parent);
        }
        for (field, annotation) in to_restore {
            field.restore(document, &annotation);
        }

        ensure_metadata(document);
        has_room
    }

    /// The annotation that holds the new version's field at `path`, if the old version lacks it.
    pub(crate) fn annotation_for(&self, path: &Path) -> Option<&str> {
        let field = self
            .only_in_new
            .iter()
            .find(|field| path.below(&field.path).is_some())?;
        Some(&field.annotation)
    }

    /// Where the new version's field at `path` is in `object`, which is of the old version.
    pub(crate) fn old_path(&self, mut path: Path, object: &Value) -> Path {
        if let Some(annotation) = self.annotation_for(&path) {
            return Path::annotation(annotation);
        }
        for field in self.moves.iter().rev() {
            if let Some(rest) = path.below(&field.new) {
                path = Path::new(format!("{}{rest}", field.old));
            }
        }
        for spelling in &self.spellings {
            path = spelling.old_path(path, object);
        }
        path
    }
}

fn preserved_fields(paths: &[String], prefix: &str, schema: &Schema) -> Vec<PreservedField> {
    paths
        .iter()
        .map(|path| PreservedField::new(path, prefix, schema))
        .collect()
}

/// The objects above these paths that `target` does not have, innermost first.
fn missing_parents<'a>(target: &Schema, paths: impl Iterator<Item = &'a String>) -> Vec<String> {
    let missing: BTreeSet<&str> = paths
        .flat_map(|path| ancestors(path))
        .filter(|parent| target.at(parent).is_none())
        .collect();
    missing.into_iter().rev().map(str::to_owned).collect()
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

/// Moves a field, and removes the objects that were there only to hold it.
fn move_field(document: &mut Document<'_>, from: &str, to: &str) {
    let Some(field) = document.remove(from) else {
        return;
    };
    if !field.is_null()
        && let Some(blocked) = document.put(to, field)
    {
        // A scalar or a list is in the way, so the field stays where it was.
        document.put(from, blocked);
        return;
    }

    let destination = Path::new(to);
    for parent in ancestors(from) {
        if destination.below(parent).is_some() {
            break;
        }
        document.remove_if_empty(parent);
    }
}

/// Adds empty metadata if there is none. Server-side apply may send a fragment without metadata,
/// yet the API server refuses a converted object that has none.
fn ensure_metadata(document: &mut Document<'_>) {
    if !document.has("metadata") {
        document.put("metadata", Document::Parsed(json!({})));
    }
}
