//! The objects of a cache, and their indexes.

use kube::Resource;
use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    sync::Arc,
};

/// Names one object of a known kind. A cluster-scoped object has the empty namespace.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key(Arc<(Box<str>, Box<str>)>);

impl Key {
    /// The key with these parts.
    pub fn new(namespace: &str, name: &str) -> Self {
        Self(Arc::new((namespace.into(), name.into())))
    }

    /// An object's key.
    pub fn of(object: &impl Resource) -> Self {
        let metadata = object.meta();
        Self::new(metadata.namespace.as_deref().unwrap_or_default(), metadata.name.as_deref().unwrap_or_default())
    }

    /// The namespace.
    pub fn namespace(&self) -> &str {
        &self.0.0
    }

    /// The name.
    pub fn name(&self) -> &str {
        &self.0.1
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.namespace() {
            "" => f.write_str(self.name()),
            namespace => write!(f, "{namespace}/{}", self.name()),
        }
    }
}

/// A way to look objects up by something other than their key.
pub struct Index<K> {
    name: &'static str,
    values: Values<K>,
}

type Values<K> = fn(&K) -> Vec<String>;
type Entries = BTreeSet<(String, Key)>;

impl<K> Index<K> {
    /// Files each object under the values that `values` gives for it. `name` must be unique for the kind.
    pub const fn new(name: &'static str, values: fn(&K) -> Vec<String>) -> Self {
        Self { name, values }
    }
}

pub(super) struct Store<K> {
    objects: BTreeMap<Key, Arc<K>>,
    indexes: BTreeMap<&'static str, (Values<K>, Entries)>,
}

impl<K> Default for Store<K> {
    fn default() -> Self {
        Self { objects: BTreeMap::new(), indexes: BTreeMap::new() }
    }
}

impl<K> Store<K> {
    pub(super) fn get(&self, key: &Key) -> Option<Arc<K>> {
        self.objects.get(key).cloned()
    }

    pub(super) fn keys(&self) -> BTreeSet<Key> {
        self.objects.keys().cloned().collect()
    }

    pub(super) fn all(&self) -> Vec<Arc<K>> {
        self.objects.values().cloned().collect()
    }

    pub(super) fn in_namespace(&self, namespace: &str) -> Vec<Arc<K>> {
        let from_first = self.objects.range(Key::new(namespace, "")..);
        from_first.take_while(|(key, _)| key.namespace() == namespace).map(|(_, object)| object.clone()).collect()
    }

    /// `None` if the index has not been built.
    pub(super) fn find(&self, index: &Index<K>, value: &str) -> Option<Vec<Arc<K>>> {
        let from_first = self.indexes.get(index.name)?.1.range((value.to_owned(), Key::new("", ""))..);
        Some(from_first.take_while(|(filed, _)| filed == value).filter_map(|(_, key)| self.get(key)).collect())
    }

    pub(super) fn add_index(&mut self, index: &Index<K>) {
        let entries = self.objects.iter().flat_map(|(key, object)| entries(index.values, key, Some(object)));
        self.indexes.entry(index.name).or_insert_with(|| (index.values, entries.collect()));
    }

    /// Stores or removes an object, and returns the one before it.
    pub(super) fn replace(&mut self, key: &Key, new: Option<Arc<K>>) -> Option<Arc<K>> {
        let old = match &new {
            Some(object) => self.objects.insert(key.clone(), object.clone()),
            None => self.objects.remove(key),
        };
        for (values, filed) in self.indexes.values_mut() {
            for entry in entries(*values, key, old.as_deref()) {
                filed.remove(&entry);
            }
            filed.extend(entries(*values, key, new.as_deref()));
        }
        old
    }
}

fn entries<K>(values: Values<K>, key: &Key, object: Option<&K>) -> impl Iterator<Item = (String, Key)> {
    object.map(values).unwrap_or_default().into_iter().map(|value| (value, key.clone()))
}

#[cfg(test)]
mod tests {
    use super::*;

    const BY_WORD: Index<&str> = Index::new("word", |text| text.split(' ').map(str::to_owned).collect());

    #[test]
    fn an_index_covers_earlier_objects_and_follows_changes() {
        let (a, b) = (Key::new("x", "a"), Key::new("xy", "b"));
        let found = |store: &Store<&'static str>, word| store.find(&BY_WORD, word).unwrap().len();
        let mut store = Store::default();
        store.replace(&a, Some(Arc::new("red green")));
        store.add_index(&BY_WORD);
        store.replace(&b, Some(Arc::new("red reddish")));
        assert_eq!((found(&store, "red"), found(&store, "green"), store.in_namespace("x").len()), (2, 1, 1));

        store.replace(&a, Some(Arc::new("blue")));
        store.replace(&b, None);
        assert_eq!((found(&store, "red"), found(&store, "green"), found(&store, "blue")), (0, 0, 1));
    }
}
