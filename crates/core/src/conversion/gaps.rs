//! Takes out the list items and map values that a function could not convert, and puts them back.
//!
//! While the steps run, such an item is a null, so that the items after it keep their positions. No
//! schema allows that null, so the converted object leaves it out. An annotation says where it was.

use super::{
    document::Document,
    scope::Scope,
    stash::{Kept, Stash},
};
use crate::{
    location::{Location, Segment},
    schema::Schema,
};
use serde_json::{Value, json};
use std::collections::BTreeMap;

/// The gaps of one list or map, at the version that has them.
#[derive(Debug)]
pub(super) struct Gaps {
    /// The scope that the list is in, and its path there.
    outer: Scope,
    path: String,
    pub(super) stash: Stash,
}

impl Gaps {
    /// `items` is the scope of the list's own items.
    pub(super) fn new(annotation: String, items: &Scope, schema: &Schema) -> Self {
        let mut outer = items.clone();
        let path = outer.0.pop().unwrap_or_default();
        Self {
            stash: Stash::new(annotation, &outer, schema),
            outer,
            path,
        }
    }

    /// Removes the nulls. Returns the annotation's text, if there were any.
    pub(super) fn close(&self, document: &mut Document<'_>) -> Option<String> {
        let mut kept = Kept::new();
        self.outer.visit(document, |position, item| {
            let places = item.get(&self.path).map(remove_nulls).unwrap_or_default();
            if !places.is_empty() {
                kept.insert(position.to_vec(), places.into());
            }
        });
        (!kept.is_empty()).then(|| self.stash.encode(kept, document))
    }

    /// Adds the gaps that the object's annotation records.
    pub(super) fn read(&self, object: &Value, indices: &mut GapIndices) {
        let Some(text) = object["metadata"]["annotations"][&self.stash.annotation].as_str() else {
            return;
        };
        let list = self.outer.pattern(&self.path);
        for (position, places) in self
            .stash
            .decode(text, &mut Document::Parsed(object.clone()))
        {
            if let Ok(places) = serde_json::from_value(places) {
                indices.0.insert(list.at(&position).to_string(), places);
            }
        }
    }

    /// Puts the nulls back.
    pub(super) fn open(&self, document: &mut Document<'_>, annotation: &str) {
        let kept = self.stash.decode(annotation, document);
        self.outer.visit(document, |position, item| {
            if let Some(Value::Array(places)) = kept.get(position)
                && let Some(container) = item.get(&self.path)
            {
                insert_nulls(container, places);
            }
        });
    }
}

/// The indices that the left-out items would have, in ascending order, by their list's path.
#[derive(Clone, Default)]
pub(crate) struct GapIndices(BTreeMap<String, Vec<usize>>);

impl GapIndices {
    /// Renumbers a location as if the left-out items were there.
    pub(crate) fn open(&self, location: &Location) -> Location {
        let skip = |index: usize, gap: &usize| index + usize::from(*gap <= index);
        self.renumber(location, |index, gaps| Some(gaps.iter().fold(index, skip)))
    }

    /// Reverses [`Self::open`]. For an item that is left out, it gives its list.
    pub(crate) fn close(&self, location: &Location) -> Location {
        self.renumber(location, |index, gaps| {
            index.checked_sub(gaps.binary_search(&index).err()?)
        })
    }

    fn renumber(
        &self,
        location: &Location,
        new_index: impl Fn(usize, &[usize]) -> Option<usize>,
    ) -> Location {
        let mut renumbered = Location::default();
        for mut segment in location.0.iter().cloned() {
            if let Segment::Index(index) = &mut segment
                && !self.0.is_empty()
                && let Some(gaps) = self.0.get(&renumbered.to_string())
            {
                let Some(new) = new_index(*index, gaps) else {
                    break;
                };
                *index = new;
            }
            renumbered.0.push(segment);
        }
        renumbered
    }
}

/// Returns the indices or keys that the nulls had.
fn remove_nulls(container: &mut Document<'_>) -> Vec<Value> {
    let mut places = Vec::new();
    if let Some(items) = container.items() {
        let nulls = items.iter().enumerate().filter(|(_, item)| item.is_null());
        places.extend(nulls.map(|(index, _)| json!(index)));
        items.retain(|item| !item.is_null());
    } else if let Some(entries) = container.fields() {
        let nulls = entries.iter().filter(|(_, entry)| entry.is_null());
        places.extend(nulls.map(|(key, _)| json!(key)));
        entries.retain(|_, entry| !entry.is_null());
    }
    places
}

fn insert_nulls(container: &mut Document<'_>, places: &[Value]) {
    if let Some(items) = container.items() {
        let mut rest = std::mem::take(items).into_iter();
        for index in places.iter().filter_map(Value::as_u64) {
            let before = (index as usize).saturating_sub(items.len());
            items.extend(rest.by_ref().take(before));
            items.push(Document::NULL);
        }
        items.extend(rest);
    } else if let Some(entries) = container.fields() {
        for key in places.iter().filter_map(Value::as_str) {
            entries
                .entry(key.to_owned().into())
                .or_insert(Document::NULL);
        }
    }
}
