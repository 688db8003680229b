//! Which objects a conversion will look into.

use super::{
    dotted::{parent, segments},
    table::Conversion,
};
use std::collections::BTreeMap;

/// A tree of the field names that lead to the paths of some conversion tables.
///
/// With it, an object's text is split up in one pass. Without it, a large value would be scanned
/// once for each level above it.
#[derive(Debug, Default)]
pub(crate) struct Outline(BTreeMap<String, Outline>);

impl Outline {
    /// Adds the objects that this table takes fields from or puts fields into.
    pub(crate) fn add_table(&mut self, table: &Conversion) {
        self.add("metadata");
        for spelling in &table.spellings {
            // Moves usually go on to rearrange what such a field holds.
            self.add(&spelling.usual);
            self.add(&spelling.other);
        }
        for field in &table.moves {
            self.add(parent(&field.old));
            self.add(parent(&field.new));
        }
    }

    fn add(&mut self, path: &str) {
        let mut outline = self;
        for name in segments(path) {
            outline = outline.0.entry(name.to_owned()).or_default();
        }
    }

    /// The outline of this field, if a conversion will look into it.
    pub(super) fn get(&self, name: &str) -> Option<&Self> {
        self.0.get(name)
    }
}
