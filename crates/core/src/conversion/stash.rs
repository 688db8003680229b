//! An annotation that keeps one field's values, for each list item or map entry that needs it.
//!
//! Its JSON has a level for each `[*]` of the field's path, and then the value. The level of a map
//! is an object with the map's keys. The level of a list is a list of [`Entry`], which says how to
//! recognize each item again.

use super::{
    document::Document,
    fingerprint::{Fingerprint, pair},
    scope::Scope,
};
use crate::{
    location::{Position, Segment},
    names,
    nesting::{MAX_DEPTH, nests_deeper},
    schema::{Merge, Schema},
};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use std::collections::{BTreeMap, HashSet};

/// The longest name that an annotation's key may have after its prefix.
const MAX_NAME_LENGTH: usize = 63;

/// One field's kept values, by the position of the item that each belongs to.
pub(super) type Kept = BTreeMap<Position, Value>;

/// The key of an annotation whose name is a field's path, made legal and short enough.
pub(super) fn annotation_key(prefix: &str, path: &str) -> String {
    let name = path.replace("[*]", ".item");
    if names::is_key(&name) && !name.contains('/') {
        return format!("{prefix}{name}");
    }
    let suffix = format!("-{:08x}", crc32fast::hash(name.as_bytes()));
    let start: String = name
        .chars()
        .filter(|letter| letter.is_ascii_alphanumeric() || *letter == '.')
        .take(MAX_NAME_LENGTH - suffix.len())
        .collect();
    format!("{prefix}{start}{suffix}")
}

#[derive(Debug)]
pub(super) struct Stash {
    pub(super) annotation: String,
    levels: Vec<Level>,
}

/// A list or a map on the way to the field.
#[derive(Debug)]
struct Level {
    path: String,
    /// The fields that identify an item of the list, if it has any.
    keys: Vec<String>,
    /// Whether the API server refuses two items with the same key.
    is_key_unique: bool,
}

/// One list item. Those with nothing kept are listed only if they could be mistaken for one that
/// has, because they share its key and one of its values.
#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    key: Vec<Value>,
    /// It is left out if the key is enough.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    content: Option<Fingerprint>,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    kept: Value,
}

impl Stash {
    /// `scope` and `schema` are those of the version at which the items are recognized.
    pub(super) fn new(annotation: String, scope: &Scope, schema: &Schema) -> Self {
        let mut levels = Vec::new();
        for (depth, path) in scope.0.iter().enumerate() {
            let list = Scope(scope.0[..depth].to_vec()).pattern(path);
            let list = schema.find(&list);
            levels.push(Level {
                path: path.clone(),
                keys: list.map(Schema::item_keys).unwrap_or_default(),
                is_key_unique: list.is_some_and(|list| matches!(list.merge, Merge::Keys(_))),
            });
        }
        Self { annotation, levels }
    }

    /// The annotation's text for values whose positions refer to `document`.
    pub(super) fn encode(&self, kept: Kept, document: &mut Document<'_>) -> String {
        encode(&self.levels, kept, document).to_string()
    }

    /// The values of the items that `document` still has, by their present positions.
    pub(super) fn decode(&self, text: &str, document: &mut Document<'_>) -> Kept {
        let mut kept = Kept::new();
        if let Some(node) = parse(text) {
            decode(&self.levels, node, document, Vec::new(), &mut kept);
        }
        kept
    }

    /// Whether the text has this annotation's form, and each of its values `fits`.
    pub(super) fn is_well_formed(&self, text: &str, fits: impl Fn(&Value) -> bool) -> bool {
        parse(text).is_some_and(|node| is_well_formed(self.levels.len(), &node, &fits))
    }
}

fn parse(text: &str) -> Option<Value> {
    let node = serde_json::from_str(text).ok()?;
    (!nests_deeper(&node, MAX_DEPTH)).then_some(node)
}

fn is_well_formed(depth: usize, node: &Value, fits: &impl Fn(&Value) -> bool) -> bool {
    let Some(below) = depth.checked_sub(1) else {
        return fits(node);
    };
    match node {
        Value::Object(entries) => entries
            .values()
            .all(|entry| is_well_formed(below, entry, fits)),
        _ => Vec::<Entry>::deserialize(node).is_ok_and(|entries| {
            let mut values = entries.iter().map(|entry| &entry.kept);
            values.all(|value| value.is_null() || is_well_formed(below, value, fits))
        }),
    }
}

fn encode(levels: &[Level], kept: Kept, document: &mut Document<'_>) -> Value {
    let Some((level, inner)) = levels.split_first() else {
        return kept.into_values().next().unwrap_or_default();
    };
    let mut by_item: BTreeMap<Segment, Kept> = BTreeMap::new();
    for (position, value) in kept {
        if let Some((first, rest)) = position.split_first() {
            by_item
                .entry(first.clone())
                .or_default()
                .insert(rest.to_vec(), value);
        }
    }

    let Some(container) = document.get(&level.path) else {
        return json!({});
    };
    if let Some(items) = container.items() {
        return json!(encode_items(level, inner, by_item, items));
    }
    let mut node = Map::new();
    for (segment, kept) in by_item {
        if let Some(key) = segment.name() {
            let mut absent = Document::NULL;
            let entry = container.fields().and_then(|entries| entries.get_mut(key));
            node.insert(
                key.to_owned(),
                encode(inner, kept, entry.unwrap_or(&mut absent)),
            );
        }
    }
    node.into()
}

fn encode_items(
    level: &Level,
    inner: &[Level],
    mut by_item: BTreeMap<Segment, Kept>,
    items: &mut [Document<'_>],
) -> Vec<Entry> {
    let mut entries = Vec::new();
    for namesakes in level.group_by_key(items).into_values() {
        let keeps: Vec<bool> = namesakes
            .iter()
            .map(|index| by_item.contains_key(&Segment::Index(*index)))
            .collect();
        let Some(first) = namesakes.first().filter(|_| keeps.contains(&true)) else {
            continue;
        };
        let key = level.key_of(&mut items[*first]);
        let is_key_enough = level.is_key_unique && !key.is_empty() && namesakes.len() == 1;
        let contents = if is_key_enough {
            Vec::new()
        } else {
            fingerprints(&namesakes, items)
        };
        let keepers = contents.iter().zip(&keeps).filter(|(_, keeps)| **keeps);
        let hashes: HashSet<u32> = keepers.flat_map(|(content, _)| content.hashes()).collect();

        let mut contents = contents.into_iter();
        for index in namesakes {
            let content = contents.next();
            let kept = by_item.remove(&Segment::Index(index));
            let mut own_hashes = content.iter().flat_map(Fingerprint::hashes);
            if kept.is_some() || own_hashes.any(|hash| hashes.contains(&hash)) {
                entries.push(Entry {
                    key: key.clone(),
                    content: content.clone().map(Fingerprint::sample),
                    kept: kept
                        .map(|kept| encode(inner, kept, &mut items[index]))
                        .unwrap_or_default(),
                });
            }
        }
    }
    entries
}

fn decode(
    levels: &[Level],
    node: Value,
    document: &mut Document<'_>,
    position: Position,
    kept: &mut Kept,
) {
    let Some((level, inner)) = levels.split_first() else {
        kept.insert(position, node);
        return;
    };
    let Some(container) = document.get(&level.path) else {
        return;
    };
    let below = |segment: Segment| [position.as_slice(), &[segment]].concat();

    if let Some(items) = container.items() {
        let entries = serde_json::from_value(node).unwrap_or_default();
        for (index, node) in level.find_items(entries, items) {
            decode(
                inner,
                node,
                &mut items[index],
                below(Segment::Index(index)),
                kept,
            );
        }
    } else if let Some(entries) = container.fields()
        && let Value::Object(nodes) = node
    {
        for (key, node) in nodes {
            let mut absent = Document::NULL;
            let entry = entries.get_mut(key.as_str()).unwrap_or(&mut absent);
            decode(inner, node, entry, below(Segment::Key(key)), kept);
        }
    }
}

impl Level {
    /// The values of the key's fields. It is empty if the item has none of them.
    fn key_of(&self, item: &mut Document<'_>) -> Vec<Value> {
        let mut key = Vec::new();
        for name in &self.keys {
            let field = item.fields().and_then(|fields| fields.get(name.as_str()));
            key.push(field.and_then(Document::to_value).unwrap_or_default());
        }
        if key.iter().all(Value::is_null) {
            key.clear();
        }
        key
    }

    /// The items' indices, by their key as JSON text.
    fn group_by_key(&self, items: &mut [Document<'_>]) -> BTreeMap<String, Vec<usize>> {
        let mut groups: BTreeMap<String, Vec<usize>> = BTreeMap::new();
        for (index, item) in items.iter_mut().enumerate() {
            let key = Value::Array(self.key_of(item)).to_string();
            groups.entry(key).or_default().push(index);
        }
        groups
    }

    /// What is kept for each item that the list still has, with that item's index.
    fn find_items(&self, entries: Vec<Entry>, items: &mut [Document<'_>]) -> Vec<(usize, Value)> {
        let mut entries_by_key: BTreeMap<String, Vec<Entry>> = BTreeMap::new();
        for entry in entries {
            let key = json!(entry.key).to_string();
            entries_by_key.entry(key).or_default().push(entry);
        }

        let mut found = Vec::new();
        for (key, indices) in self.group_by_key(items) {
            let Some(entries) = entries_by_key.remove(&key) else {
                continue;
            };
            let contents: Option<Vec<&Fingerprint>> =
                entries.iter().map(|entry| entry.content.as_ref()).collect();
            let pairs = match contents {
                None => vec![Some(0)],
                Some(before) => {
                    let after = fingerprints(&indices, items);
                    let share_key = entries.iter().all(|entry| !entry.key.is_empty());
                    pair(&before, &after, share_key)
                }
            };
            for (entry, rank) in entries.into_iter().zip(pairs) {
                if let Some(rank) = rank
                    && !entry.kept.is_null()
                {
                    found.push((indices[rank], entry.kept));
                }
            }
        }
        found
    }
}

fn fingerprints(indices: &[usize], items: &[Document<'_>]) -> Vec<Fingerprint> {
    let values: Vec<Value> = indices
        .iter()
        .map(|index| items[*index].to_value().unwrap_or_default())
        .collect();
    Fingerprint::of_each(&values)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_path_gives_a_legal_key_of_its_own() {
        let long = format!("spec.{}", "a".repeat(70));
        let paths = [
            "spec.a[*].b",
            "spec.$ref",
            "spec.ref_",
            &long,
            &format!("{long}b"),
        ];
        let keys = paths.map(|path| annotation_key("conversion.x/", &format!("v1.{path}")));

        assert_eq!(keys[0], "conversion.x/v1.spec.a.item.b");
        assert!(keys.iter().all(|key| names::is_key(key)), "{keys:?}");
        assert_ne!(keys[3], keys[4]);
    }
}
