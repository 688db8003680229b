//! Recognizes list items by their content, after a client has reordered, added, removed or edited
//! some.
//!
//! Annotations store these hashes, so the way they are made must never change.

use super::data::number_text;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::{
    cmp::Reverse,
    collections::{HashMap, VecDeque},
};

/// How many of an item's values a stored fingerprint covers, so that a large item takes little
/// room.
const SAMPLE_SIZE: usize = 16;

/// How many similar items an edited item may have moved past. This bounds the work on a very long
/// list.
const MAX_DISTANCE: usize = 100;

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub(super) struct Fingerprint {
    /// Where the item was in its list. It only decides between equally good matches.
    index: usize,
    /// The hash of the whole item.
    whole: u32,
    /// A hash of each scalar in the item, together with its field's name. They are sorted.
    values: Vec<u32>,
}

impl Fingerprint {
    pub(super) fn of_each(items: &[Value]) -> Vec<Self> {
        items
            .iter()
            .enumerate()
            .map(|(index, item)| Self::of(index, item))
            .collect()
    }

    fn of(index: usize, item: &Value) -> Self {
        let mut values = Vec::new();
        hash_scalars(item, "", &mut values);
        values.sort_unstable();
        let bytes: Vec<u8> = values.iter().flat_map(|hash| hash.to_be_bytes()).collect();
        values.dedup();
        Self {
            index,
            whole: crc32fast::hash(&bytes),
            values,
        }
    }

    /// The form to store. The lowest hashes are as good a sample as any.
    pub(super) fn sample(mut self) -> Self {
        self.values.truncate(SAMPLE_SIZE);
        self
    }

    /// Two items that have none of these in common are not mistaken for each other.
    pub(super) fn hashes(&self) -> impl Iterator<Item = u32> {
        self.values.iter().copied().chain([self.whole])
    }

    fn shared_with<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = &'a u32> {
        let sample = self.values.iter().take(SAMPLE_SIZE);
        sample.filter(|hash| other.values.binary_search(hash).is_ok())
    }
}

fn hash_scalars(value: &Value, path: &str, hashes: &mut Vec<u32>) {
    let text = match value {
        Value::Null => return,
        Value::Object(fields) => {
            for (name, field) in fields {
                hash_scalars(field, &format!("{path}.{name}"), hashes);
            }
            return;
        }
        // Indices are left out, so that reordering an inner list does not disguise the outer item.
        Value::Array(items) => {
            for item in items {
                hash_scalars(item, path, hashes);
            }
            return;
        }
        Value::Number(number) => number_text(number),
        Value::Bool(_) | Value::String(_) => value.to_string(),
    };
    hashes.push(crc32fast::hash(format!("{path}={text}").as_bytes()));
}

/// For each item recorded `before`, its index among those that the list has `after`.
///
/// Unchanged items are paired first. Of the rest, the most alike are paired, if they share at least
/// half of their values. Values that several items had, such as a default, prove little, so with
/// only those in common the item must also have stayed in its place. Items that `share_key` are
/// known to belong together, and need no such proof.
pub(super) fn pair(
    before: &[&Fingerprint],
    after: &[Fingerprint],
    share_key: bool,
) -> Vec<Option<usize>> {
    let mut unchanged: HashMap<u32, VecDeque<usize>> = HashMap::new();
    for (index, item) in after.iter().enumerate() {
        unchanged.entry(item.whole).or_default().push_back(index);
    }
    let mut pairs: Vec<Option<usize>> = before
        .iter()
        .map(|item| unchanged.get_mut(&item.whole)?.pop_front())
        .collect();

    let missing: Vec<usize> = (0..before.len())
        .filter(|old| pairs[*old].is_none())
        .collect();
    let mut holders: HashMap<u32, usize> = HashMap::new();
    for hash in before.iter().flat_map(|item| &item.values) {
        *holders.entry(*hash).or_default() += 1;
    }

    let mut strangers: Vec<usize> = unchanged.into_values().flatten().collect();
    strangers.sort_unstable();
    if !share_key && before.iter().all(|item| !item.values.is_empty()) {
        strangers.retain(|new| {
            after[*new]
                .values
                .iter()
                .any(|hash| holders.contains_key(hash))
        });
    }

    let mut candidates = Vec::new();
    for old in missing {
        let place = before[old].index;
        let middle = strangers.partition_point(|new| *new < place);
        let nearby = strangers.iter().take(middle + MAX_DISTANCE);
        for &new in nearby.skip(middle.saturating_sub(MAX_DISTANCE)) {
            let shared = || before[old].shared_with(&after[new]);
            let count = shared().count();
            let smaller = before[old].values.len().min(after[new].values.len());
            let is_alike = 2 * count >= smaller && (count > 0 || before[old].values.is_empty());
            let telling = shared().filter(|hash| holders[hash] == 1).count();
            if share_key || (is_alike && (telling > 0 || place == new)) {
                candidates.push((Reverse((telling, count)), place.abs_diff(new), old, new));
            }
        }
    }
    candidates.sort_unstable();

    let mut is_taken = vec![false; after.len()];
    for (_, _, old, new) in candidates {
        if pairs[old].is_none() && !is_taken[new] {
            pairs[old] = Some(new);
            is_taken[new] = true;
        }
    }
    pairs
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    /// Each word is an item, and each of its letters is the value of one field.
    fn fingerprints(words: &str) -> Vec<Fingerprint> {
        let item = |word: &str| -> Value {
            let fields = word.chars().enumerate();
            fields
                .map(|(index, letter)| (index.to_string(), letter.to_string()))
                .collect()
        };
        let items: Vec<Value> = words.split(' ').map(item).collect();
        Fingerprint::of_each(&items)
    }

    #[test]
    fn items_are_followed_by_their_content_and_never_by_their_index_alone() {
        for (case, before, after, expected) in [
            ("reordered", "ax bx", "bx ax", [Some(1), Some(0)]),
            ("added", "ax bx", "cx ax bx", [Some(1), Some(2)]),
            ("removed", "ax bx", "bx", [None, Some(0)]),
            ("edited in place", "ax bx", "cx bx", [Some(0), Some(1)]),
            ("edited and moved", "ax bx", "bx ay", [Some(1), Some(0)]),
            ("all defaulted", "ax bx", "bxzzz axzzz", [Some(1), Some(0)]),
            (
                "removed, and another added",
                "ax bx",
                "bx cx",
                [None, Some(0)],
            ),
            ("replaced", "ax bx", "cy bx", [None, Some(1)]),
            ("removed beside an edit", "axx bxx", "bxy", [None, Some(0)]),
            (
                "edited, and another in its place",
                "ax bx",
                "cx ay bx",
                [Some(1), Some(2)],
            ),
            ("twins", "ax ax", "cy ax ax", [Some(1), Some(2)]),
        ] {
            let before = fingerprints(before);
            let before: Vec<&Fingerprint> = before.iter().collect();
            assert_eq!(
                pair(&before, &fingerprints(after), false),
                expected,
                "{case}"
            );
        }
    }

    #[test]
    fn the_hashes_are_those_that_stored_annotations_hold() {
        let fingerprint = Fingerprint::of(3, &json!({"a": [{"b": "x"}], "c": 1.0, "d": null}));
        assert_eq!(
            json!(fingerprint),
            json!({"index": 3, "whole": 3557026428_u32, "values": [269368044_u32, 1900390623_u32]})
        );
    }
}
