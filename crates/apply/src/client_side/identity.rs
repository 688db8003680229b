//! Matches up the items of a list in the last manifest, the new one and the live object, even where
//! the merge key repeats.

use crate::openapi::Schema;
use serde_json::Value;

/// Identifies an item. It is unique within a list, and equal for the same item in another list.
#[derive(Clone, PartialEq)]
pub(super) struct Identity {
    keys: Vec<Value>,
    /// Tells apart items that agree in every key, such as two `env` entries of one name.
    repeat: usize,
}

/// A list, with the identity of each item.
pub(super) struct List<'a> {
    items: &'a [Value],
    ids: Vec<Identity>,
}

/// The three versions of a list that a merge compares.
pub(super) struct Lists<'a> {
    pub(super) last: List<'a>,
    pub(super) desired: List<'a>,
    pub(super) live: List<'a>,
}

impl<'a> List<'a> {
    /// Gives each item whose identity is not yet `known` the first free one for its keys.
    fn numbered(
        items: &'a [Value],
        keys: Vec<Vec<Value>>,
        mut known: Vec<Option<Identity>>,
    ) -> Self {
        for (index, keys) in keys.into_iter().enumerate() {
            if known[index].is_some() {
                continue;
            }
            let same_keys = known.iter().flatten().filter(|id| id.keys == keys);
            let taken: Vec<usize> = same_keys.map(|id| id.repeat).collect();
            let mut repeat = 0;
            while taken.contains(&repeat) {
                repeat += 1;
            }
            known[index] = Some(Identity { keys, repeat });
        }
        let ids = known.into_iter().flatten().collect();
        Self { items, ids }
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (&'a Value, &Identity)> {
        self.items.iter().zip(&self.ids)
    }

    pub(super) fn contains(&self, id: &Identity) -> bool {
        self.ids.contains(id)
    }

    pub(super) fn position(&self, id: &Identity) -> Option<usize> {
        self.ids.iter().position(|other| other == id)
    }

    pub(super) fn get(&self, id: &Identity) -> Option<&'a Value> {
        self.items.get(self.position(id)?)
    }
}

impl<'a> Lists<'a> {
    pub(super) fn identify(
        last: &'a [Value],
        desired: &'a [Value],
        live: &'a [Value],
        schema: Schema<'_>,
    ) -> Self {
        let keys_in = |list: &[Value]| -> Vec<Vec<Value>> {
            list.iter()
                .map(|item| item_keys(item, last, desired, live, schema))
                .collect()
        };
        let live_keys = keys_in(live);
        let last = List::numbered(last, keys_in(last), vec![None; last.len()]);
        let desired = List::numbered(desired, keys_in(desired), vec![None; desired.len()]);

        // Among items with equal keys, a live item that has all the fields of one of ours is that
        // one, whatever its position.
        let mut known: Vec<Option<Identity>> = vec![None; live.len()];
        for (ours, id) in last.iter().chain(desired.iter()) {
            if known.iter().flatten().any(|taken| taken == id) {
                continue;
            }
            let found = (0..live.len()).find(|&index| {
                known[index].is_none()
                    && live_keys[index] == id.keys
                    && is_superset(&live[index], ours)
            });
            if let Some(index) = found {
                known[index] = Some(id.clone());
            }
        }

        let live = List::numbered(live, live_keys, known);
        Self {
            last,
            desired,
            live,
        }
    }
}

/// The values that identify an item. In a list without a merge key, that is the item itself.
fn item_keys(
    item: &Value,
    last: &[Value],
    desired: &[Value],
    live: &[Value],
    schema: Schema<'_>,
) -> Vec<Value> {
    let Some(merge_key) = schema.merge_key() else {
        return vec![item.clone()];
    };
    let mut keys = vec![item[merge_key].clone()];

    // Where the merge key is unambiguous, it alone decides. Our only port 53 is then still the same
    // item after its protocol is edited.
    let count_in = |list: &[Value]| {
        list.iter()
            .filter(|other| other[merge_key] == item[merge_key])
            .count()
    };
    let is_unambiguous = count_in(last) == 1 && count_in(desired) <= 1 && count_in(live) <= 1;
    if !is_unambiguous {
        keys.extend(schema.list_keys().map(|name| key_or_default(item, name)));
    }
    keys
}

/// A port's protocol is the only list key that has a default, and older OpenAPI documents do not
/// state it.
fn key_or_default(item: &Value, name: &str) -> Value {
    if name == "protocol" && item[name].is_null() {
        "TCP".into()
    } else {
        item[name].clone()
    }
}

/// Whether `live` equals `ours`, apart from fields that only `live` has.
fn is_superset(live: &Value, ours: &Value) -> bool {
    match ours {
        Value::Object(fields) => fields
            .iter()
            .all(|(name, field)| is_superset(&live[name], field)),
        _ => live == ours,
    }
}
