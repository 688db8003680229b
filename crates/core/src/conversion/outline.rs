//! Which objects and lists a conversion will look into.

use crate::location::{Location, Segment};
use std::collections::BTreeMap;

/// A tree of the field names that lead to the paths of some conversion tables.
///
/// With it, an object's text is split up in one pass. Without it, a large value would be scanned
/// once for each level above it.
#[derive(Debug, Default)]
pub(crate) struct Outline {
    fields: BTreeMap<String, Outline>,
    each: Option<Box<Outline>>,
}

impl Outline {
    pub(super) fn add(&mut self, segments: &[Segment]) {
        let mut outline = self;
        for segment in segments {
            outline = match segment.name() {
                Some(name) => outline.fields.entry(name.to_owned()).or_default(),
                None => outline.each.get_or_insert_default(),
            };
        }
    }

    pub(super) fn add_parent_of(&mut self, pattern: &Location) {
        if let Some((_, parent)) = pattern.0.split_last() {
            self.add(parent);
        }
    }

    /// The outline of this field or map value, if a conversion will look into it.
    pub(super) fn get(&self, name: &str) -> Option<&Self> {
        self.fields.get(name).or(self.items())
    }

    /// The outline of a list's items, if a conversion will look into them.
    pub(super) fn items(&self) -> Option<&Self> {
        self.each.as_deref()
    }
}
