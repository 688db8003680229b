//! Runs a conversion table in either direction.

use super::{Carried, Conversion, Document, document::ancestors, spelling::Spelling};
use crate::{Path, schema::Schema};
use serde_json::Value;

/// A table, bound to its group and to the schemas of its two versions.
#[derive(Debug)]
pub(crate) struct Converter {
    pub(crate) spellings: Vec<Spelling>,
    moves: Vec<(String, String)>,
    pub(crate) only_in_old: Vec<Carried>,
    pub(crate) only_in_new: Vec<Carried>,
    /// Objects that exist in one version only to group fields that the table moves or carries, innermost first.
    old_groups: Vec<String>,
    new_groups: Vec<String>,
}

impl Converter {
    pub(crate) fn new(table: Conversion, group: &str, old: &Schema, new: &Schema) -> Self {
        let Conversion {
            mut spellings,
            moves,
            only_in_old,
            only_in_new,
            always_empty,
        } = table;
        let prefix = format!("conversion.{group}/");
        spellings
            .iter_mut()
            .for_each(|spelling| spelling.annotation.insert_str(0, &prefix));
        let carried = |paths: Vec<String>, home| {
            paths
                .into_iter()
                .map(|path| Carried::new(path, &prefix, home))
                .collect()
        };
        let old_groups =
            groups_missing_from(new, moves.iter().map(|(old, _)| old).chain(&only_in_old));
        Self {
            old_groups: [always_empty, old_groups].concat(),
            new_groups: groups_missing_from(
                old,
                moves.iter().map(|(_, new)| new).chain(&only_in_new),
            ),
            only_in_old: carried(only_in_old, old),
            only_in_new: carried(only_in_new, new),
            spellings,
            moves,
        }
    }

    /// Returns whether the annotations had room for all that is carried.
    pub(crate) fn to_new(&self, document: &mut Document<'_>) -> bool {
        let mut fits = true;
        // Annotations that are about to go must not take up room, so they are read first.
        let arriving = take_annotations(&self.only_in_new, document);
        for carried in &self.only_in_old {
            fits &= carried.stow(document);
        }
        for spelling in &self.spellings {
            fits &= spelling.to_new(document);
        }
        for (old, new) in &self.moves {
            relocate(document, old, new);
        }
        self.old_groups
            .iter()
            .for_each(|group| document.remove_if_hollow(group));
        arriving
            .into_iter()
            .for_each(|(carried, text)| carried.restore(document, &text));
        ensure_metadata(document);
        fits
    }

    /// The steps of [`to_new`](Self::to_new), undone in reverse.
    pub(crate) fn to_old(&self, document: &mut Document<'_>) -> bool {
        let mut fits = true;
        let arriving = take_annotations(&self.only_in_old, document);
        for carried in &self.only_in_new {
            fits &= carried.stow(document);
        }
        for (old, new) in self.moves.iter().rev() {
            relocate(document, new, old);
        }
        self.spellings
            .iter()
            .for_each(|spelling| spelling.to_old(document));
        self.new_groups
            .iter()
            .for_each(|group| document.remove_if_hollow(group));
        arriving
            .into_iter()
            .for_each(|(carried, text)| carried.restore(document, &text));
        ensure_metadata(document);
        fits
    }

    /// The annotation that holds the new version's field at `path`, if the old version has no place for it.
    pub(crate) fn carrier(&self, path: &Path) -> Option<&str> {
        let carried = self
            .only_in_new
            .iter()
            .find(|carried| path.below(&carried.path).is_some())?;
        Some(&carried.annotation)
    }

    /// Where the new version's field at `path` is in `object`, which is of the old version.
    pub(crate) fn old_path(&self, path: Path, object: &Value) -> Path {
        if let Some(annotation) = self.carrier(&path) {
            return Path::annotation(annotation);
        }
        let unmoved = self.moves.iter().rev().fold(path, |path, (old, new)| {
            path.below(new)
                .map(|rest| Path::new(format!("{old}{rest}")))
                .unwrap_or(path)
        });
        self.spellings
            .iter()
            .fold(unmoved, |path, spelling| spelling.old_path(path, object))
    }
}

/// Server-side apply may prune all of a fragment's metadata, yet the API server refuses an answer that has none.
fn ensure_metadata(document: &mut Document<'_>) {
    if !document.has("metadata") {
        document.put("metadata", Document::Object(Default::default()));
    }
}

fn take_annotations<'c>(
    fields: &'c [Carried],
    document: &mut Document<'_>,
) -> Vec<(&'c Carried, String)> {
    fields
        .iter()
        .filter_map(|carried| Some((carried, document.take_annotation(&carried.annotation)?)))
        .collect()
}

/// Moves a field, and removes the objects that were there only to hold it.
fn relocate(document: &mut Document<'_>, from: &str, to: &str) {
    let Some(field) = document.take(from) else {
        return;
    };
    if !field.is_null()
        && let Some(blocked) = document.put(to, field)
    {
        document.put(from, blocked);
        return;
    }
    let shared = |group: &&str| Path::new(to).below(group).is_some();
    ancestors(from)
        .take_while(|group| !shared(group))
        .for_each(|group| document.remove_if_hollow(group));
}

fn groups_missing_from<'a>(
    target: &Schema,
    paths: impl Iterator<Item = &'a String>,
) -> Vec<String> {
    let missing = paths
        .flat_map(|path| ancestors(path))
        .filter(|group| target.at(group).is_none());
    let sorted: std::collections::BTreeSet<&str> = missing.collect();
    sorted.into_iter().rev().map(str::to_owned).collect()
}
