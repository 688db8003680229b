//! A set of objects that is small in memory.

use crate::object::{Key, group_of, original_uid, resource_version, uid};
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};

/// Objects of one API group, by kind, namespace and name.
///
/// They are kept as JSON text, which takes a tenth of the memory of a parsed `Value`.
#[derive(Default, PartialEq)]
pub(crate) struct Objects(BTreeMap<Key, Packed>);

/// An object as text, with the fields that are read too often to parse it for.
#[derive(Clone, PartialEq)]
pub(crate) struct Packed {
    pub(crate) uid: String,
    pub(crate) resource_version: String,
    /// For a copy, the UID of its original.
    pub(crate) original_uid: Option<String>,
    pub(crate) json: Box<str>,
}

impl Packed {
    pub(crate) fn new(object: &Value) -> Self {
        Self {
            uid: uid(object).to_owned(),
            resource_version: resource_version(object).to_owned(),
            original_uid: original_uid(object, group_of(object)).map(str::to_owned),
            json: object.to_string().as_str().into(),
        }
    }

    fn unpack(&self) -> Value {
        // The text was written from a parsed value, so parsing it again cannot fail.
        serde_json::from_str(&self.json).unwrap_or_default()
    }
}

impl Objects {
    pub(crate) fn insert(&mut self, object: &Value) {
        self.0.insert(Key::of(object), Packed::new(object));
    }

    /// Replaces an object or, with `None`, removes it.
    pub(crate) fn set(&mut self, key: Key, object: Option<Packed>) {
        match object {
            Some(object) => self.0.insert(key, object),
            None => self.0.remove(&key),
        };
    }

    /// The objects that `is_wanted` picks.
    pub(crate) fn filtered(&self, is_wanted: impl Fn(&Key, &Packed) -> bool) -> Self {
        let wanted = self.0.iter().filter(|(key, object)| is_wanted(key, object));
        Self(
            wanted
                .map(|(key, object)| (key.clone(), object.clone()))
                .collect(),
        )
    }

    pub(crate) fn get(&self, key: &Key) -> Option<Value> {
        self.0.get(key).map(Packed::unpack)
    }

    /// Parses the objects one at a time.
    pub(crate) fn values(&self) -> impl Iterator<Item = Value> {
        self.0.values().map(Packed::unpack)
    }

    pub(crate) fn packed(&self) -> &BTreeMap<Key, Packed> {
        &self.0
    }

    /// The object that `copy` was made from. One that was deleted and created again under the same
    /// name does not count.
    pub(crate) fn original_of(&self, key: &Key, copy: &Packed) -> Option<&Packed> {
        let object = self.0.get(key)?;
        let is_original = object.uid == copy.uid || copy.original_uid.as_ref() == Some(&object.uid);
        is_original.then_some(object)
    }

    pub(crate) fn uids(&self) -> impl Iterator<Item = &str> {
        self.0.values().map(|packed| packed.uid.as_str())
    }

    /// The namespaces that the objects are in.
    pub(crate) fn namespaces(&self) -> BTreeSet<&str> {
        self.0
            .keys()
            .map(|key| key.namespace.as_str())
            .filter(|namespace| !namespace.is_empty())
            .collect()
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn count_of(&self, kind: &str) -> usize {
        self.0.keys().filter(|key| key.kind == kind).count()
    }
}

impl FromIterator<Value> for Objects {
    fn from_iter<I: IntoIterator<Item = Value>>(values: I) -> Self {
        let mut objects = Self::default();
        for object in values {
            objects.insert(&object);
        }
        objects
    }
}
