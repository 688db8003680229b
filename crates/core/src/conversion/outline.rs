//! Which objects a conversion will look into.

use super::dotted::segments;
use std::collections::BTreeMap;

/// A tree of the field names that lead to the paths of some conversion tables.
///
/// With it, an object's text is split up in one pass. Without it, a large value would be scanned
/// once for each level above it.
#[derive(Debug, Default)]
pub(crate) struct Outline(BTreeMap<String, Outline>);

impl Outline {
    pub(super) fn add(&mut self, path: &str) {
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
