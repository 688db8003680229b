//! The objects of a cache, and their indexes.

use super::{
    Key,
    packing::{Held, Packer},
};
use serde::{Serialize, de::DeserializeOwned};
use std::{
    collections::{BTreeMap, BTreeSet},
    hash::{BuildHasher, RandomState},
    sync::Arc,
};

/// A way to look objects up by something other than their key.
pub struct Index<K> {
    name: &'static str,
    values: Values<K>,
}

type Values<K> = fn(&K) -> Vec<String>;
/// A value stands here as its hash. The hasher's key is secret, so nobody can make two collide.
type Entries = BTreeSet<(u64, Key)>;

impl<K> Index<K> {
    /// Files each object under the values that `values` gives for it. `name` must be unique for the kind.
    pub const fn new(name: &'static str, values: fn(&K) -> Vec<String>) -> Self {
        Self { name, values }
    }
}

pub(super) struct Store<K> {
    pub(super) objects: BTreeMap<Key, Held<K>>,
    pub(super) packer: Option<Packer>,
    indexes: BTreeMap<&'static str, (Values<K>, Entries)>,
    hasher: RandomState,
    pub(super) changes: u64,
}

impl<K> Default for Store<K> {
    fn default() -> Self {
        Self {
            objects: BTreeMap::new(),
            packer: None,
            indexes: BTreeMap::new(),
            hasher: RandomState::new(),
            changes: 0,
        }
    }
}

impl<K: Serialize + DeserializeOwned> Store<K> {
    pub(super) fn in_namespace(&self, namespace: &str) -> Vec<Key> {
        let from_first = self
            .objects
            .range(Key::new(namespace, "")..)
            .map(|(key, _)| key);
        from_first
            .take_while(|key| key.namespace() == namespace)
            .cloned()
            .collect()
    }

    /// `None` if the index has not been built.
    pub(super) fn find(&self, index: &Index<K>, value: &str) -> Option<Vec<Key>> {
        let hash = self.hasher.hash_one(value);
        let from_first = self
            .indexes
            .get(index.name)?
            .1
            .range((hash, Key::new("", ""))..);
        Some(
            from_first
                .take_while(|(filed, _)| *filed == hash)
                .map(|(_, key)| key.clone())
                .collect(),
        )
    }

    pub(super) fn add_index(&mut self, index: &Index<K>) {
        let all = self.objects.iter().flat_map(|(key, held)| {
            entries(
                &self.hasher,
                index.values,
                key,
                held.clone().open().as_deref(),
            )
        });
        self.indexes
            .entry(index.name)
            .or_insert_with(|| (index.values, all.collect()));
    }

    /// Stores or removes an object, and returns the one before it.
    pub(super) fn replace(&mut self, key: &Key, new: Option<Arc<K>>) -> Option<Arc<K>> {
        self.changes += 1;
        // The indexes share the one copy of the key.
        let key = self
            .objects
            .get_key_value(key)
            .map_or(key, |(stored, _)| stored)
            .clone();
        let old = match (new.clone(), &mut self.packer) {
            (Some(object), Some(packer)) => self.objects.insert(key.clone(), packer.pack(object)),
            (Some(object), None) => self.objects.insert(key.clone(), Held::Whole(object)),
            (None, _) => self.objects.remove(&key),
        };
        let old = old.and_then(Held::open);
        for (values, filed) in self.indexes.values_mut() {
            for entry in entries(&self.hasher, *values, &key, old.as_deref()) {
                filed.remove(&entry);
            }
            filed.extend(entries(&self.hasher, *values, &key, new.as_deref()));
        }
        old
    }
}

fn entries<K>(
    hasher: &RandomState,
    values: Values<K>,
    key: &Key,
    object: Option<&K>,
) -> Vec<(u64, Key)> {
    object
        .map(values)
        .unwrap_or_default()
        .iter()
        .map(|value| (hasher.hash_one(value), key.clone()))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const BY_WORD: Index<String> =
        Index::new("word", |text| text.split(' ').map(str::to_owned).collect());

    #[test]
    fn an_index_covers_earlier_objects_and_follows_changes() {
        let a = Key::new("x", "a");
        let b = Key::new("xy", "b");
        let text = |it: &str| Some(Arc::new(it.to_owned()));
        let found = |store: &Store<String>, word| store.find(&BY_WORD, word).unwrap().len();
        for packer in [None, Some(Packer::default())] {
            let mut store = Store {
                packer,
                ..Store::default()
            };
            store.replace(&a, text("red green"));
            store.add_index(&BY_WORD);
            store.replace(&b, text("red reddish"));
            assert_eq!(
                (
                    found(&store, "red"),
                    found(&store, "green"),
                    store.in_namespace("x").len()
                ),
                (2, 1, 1)
            );

            assert_eq!(store.replace(&a, text("blue")), text("red green"));
            store.replace(&b, None);
            assert_eq!(
                (
                    found(&store, "red"),
                    found(&store, "green"),
                    found(&store, "blue")
                ),
                (0, 0, 1)
            );
        }
    }
}
