//! The objects of a cache, and their indexes.

use super::{
    key::Key,
    packing::{Packer, Stored},
};
use serde::{Serialize, de::DeserializeOwned};
use std::{
    collections::{BTreeMap, BTreeSet},
    hash::{BuildHasher, RandomState},
    sync::Arc,
};

/// A way to look objects up by something other than their key.
///
/// Declare one as a constant, and pass it to [`Cache::find`](crate::Cache::find).
/// [`Cache`](crate::Cache) has an example.
pub struct Index<K> {
    name: &'static str,
    values: fn(&K) -> Vec<String>,
}

impl<K> Index<K> {
    /// An index that files each object under the values that `values` returns for it.
    ///
    /// `name` must be unique among the kind's indexes. `values` runs while the cache is locked, and
    /// must depend on the object alone.
    pub const fn new(name: &'static str, values: fn(&K) -> Vec<String>) -> Self {
        Self { name, values }
    }
}

/// The contents of one index.
struct IndexEntries<K> {
    values: fn(&K) -> Vec<String>,
    /// Values are kept as hashes, to save memory. The hasher has a random key, so nobody can choose
    /// two values that collide.
    entries: BTreeSet<(u64, Key)>,
    hasher: RandomState,
}

impl<K> IndexEntries<K> {
    fn insert(&mut self, key: &Key, object: &K) {
        for value in (self.values)(object) {
            self.entries.insert((self.hash(&value), key.clone()));
        }
    }

    fn remove(&mut self, key: &Key, object: &K) {
        for value in (self.values)(object) {
            self.entries.remove(&(self.hash(&value), key.clone()));
        }
    }

    fn find(&self, value: &str) -> Vec<Key> {
        let wanted = self.hash(value);
        self.entries
            .range((wanted, Key::new("", ""))..)
            .take_while(|(hash, _)| *hash == wanted)
            .map(|(_, key)| key.clone())
            .collect()
    }

    fn hash(&self, value: &str) -> u64 {
        self.hasher.hash_one(value)
    }
}

pub(super) struct Store<K> {
    objects: BTreeMap<Key, Stored<K>>,
    /// Set if objects are held compressed.
    packer: Option<Packer>,
    indexes: BTreeMap<&'static str, IndexEntries<K>>,
}

impl<K> Default for Store<K> {
    fn default() -> Self {
        Self {
            objects: BTreeMap::new(),
            packer: None,
            indexes: BTreeMap::new(),
        }
    }
}

impl<K: Serialize + DeserializeOwned> Store<K> {
    /// Compresses every object from now on, and those that the reflector has stored already.
    pub(super) fn start_packing(&mut self) {
        if self.packer.is_some() {
            return;
        }
        let packer = self.packer.insert(Packer::default());
        for stored in self.objects.values_mut() {
            if let Some(object) = stored.unpack() {
                *stored = packer.pack(object);
            }
        }
    }

    pub(super) fn get(&self, key: &Key) -> Option<Stored<K>> {
        self.objects.get(key).cloned()
    }

    pub(super) fn count(&self) -> usize {
        self.objects.len()
    }

    pub(super) fn keys(&self) -> Vec<Key> {
        self.objects.keys().cloned().collect()
    }

    pub(super) fn keys_in(&self, namespace: &str) -> Vec<Key> {
        self.objects
            .range(Key::new(namespace, "")..)
            .map(|(key, _)| key)
            .take_while(|key| key.namespace() == namespace)
            .cloned()
            .collect()
    }

    /// Finds nothing unless the index has been added.
    pub(super) fn find(&self, index: &Index<K>, value: &str) -> Vec<Key> {
        match self.indexes.get(index.name) {
            Some(entries) => entries.find(value),
            None => Vec::new(),
        }
    }

    pub(super) fn has_index(&self, index: &Index<K>) -> bool {
        self.indexes.contains_key(index.name)
    }

    /// Builds an index, unless another thread has just done so.
    pub(super) fn add_index(&mut self, index: &Index<K>) {
        if self.has_index(index) {
            return;
        }
        let mut entries = IndexEntries {
            values: index.values,
            entries: BTreeSet::new(),
            hasher: RandomState::new(),
        };
        for (key, stored) in &self.objects {
            if let Some(object) = stored.unpack() {
                entries.insert(key, &object);
            }
        }
        self.indexes.insert(index.name, entries);
    }

    /// Stores or removes an object, and returns the one that was there.
    pub(super) fn replace(&mut self, key: &Key, new: Option<Arc<K>>) -> Option<Arc<K>> {
        // Use the key that is stored already, so that the indexes share its allocation.
        let key = match self.objects.get_key_value(key) {
            Some((stored_key, _)) => stored_key.clone(),
            None => key.clone(),
        };

        let old = match &new {
            Some(object) => {
                let stored = match &mut self.packer {
                    Some(packer) => packer.pack(object.clone()),
                    None => Stored::Whole(object.clone()),
                };
                self.objects.insert(key.clone(), stored)
            }
            None => self.objects.remove(&key),
        };
        let old = old.and_then(|stored| stored.unpack());

        for index in self.indexes.values_mut() {
            if let Some(old) = &old {
                index.remove(&key, old);
            }
            if let Some(new) = &new {
                index.insert(&key, new);
            }
        }
        old
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BY_WORD: Index<String> =
        Index::new("word", |text| text.split(' ').map(str::to_owned).collect());

    fn object(text: &str) -> Option<Arc<String>> {
        Some(Arc::new(text.to_owned()))
    }

    #[test]
    fn an_index_covers_earlier_objects_and_follows_changes() {
        let a = Key::new("x", "a");
        let b = Key::new("xy", "b");
        for packer in [None, Some(Packer::default())] {
            let mut store = Store {
                packer,
                ..Store::default()
            };
            store.replace(&a, object("red green"));
            store.add_index(&BY_WORD);
            store.replace(&b, object("red reddish"));
            assert_eq!(store.find(&BY_WORD, "red").len(), 2);
            assert_eq!(store.find(&BY_WORD, "green").len(), 1);
            assert_eq!(store.keys_in("x").len(), 1);

            assert_eq!(store.replace(&a, object("blue")), object("red green"));
            store.replace(&b, None);
            assert_eq!(store.find(&BY_WORD, "red").len(), 0);
            assert_eq!(store.find(&BY_WORD, "green").len(), 0);
            assert_eq!(store.find(&BY_WORD, "blue").len(), 1);
        }
    }

    #[test]
    fn packing_covers_earlier_objects() {
        let key = Key::new("x", "a");
        let mut store = Store::default();
        store.replace(&key, object("early"));
        store.start_packing();

        let stored = store.get(&key).unwrap();
        assert!(matches!(stored, Stored::Packed(_)));
        assert_eq!(stored.unpack(), object("early"));
    }
}
