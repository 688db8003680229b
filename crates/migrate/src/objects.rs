//! Many objects at once. They are kept as text, which takes a tenth of the memory of their trees.

use crate::object::{Key, original_uid, split_api_version, text, uid};
use serde_json::Value;
use std::collections::BTreeMap;

#[derive(Default)]
pub(crate) struct Objects(BTreeMap<Key, Packed>);

#[derive(PartialEq)]
pub(crate) struct Packed {
    pub(crate) uid: String,
    /// For a copy, the UID of its original.
    pub(crate) original_uid: Option<String>,
    pub(crate) json: Box<str>,
}

impl Packed {
    pub(crate) fn unpack(&self) -> Value {
        // It was a tree once, so it is within the parser's limits.
        serde_json::from_str(&self.json).unwrap_or_default()
    }
}

impl Objects {
    pub(crate) fn insert(&mut self, object: &Value) {
        let original_uid = original_uid(object, split_api_version(text(&object["apiVersion"])).0)
            .map(str::to_owned);
        self.0.insert(
            Key::of(object),
            Packed {
                uid: uid(object).to_owned(),
                original_uid,
                json: object.to_string().into(),
            },
        );
    }

    pub(crate) fn remove(&mut self, key: &Key) -> Option<Value> {
        self.0.remove(key).map(|packed| packed.unpack())
    }

    pub(crate) fn get(&self, key: &Key) -> Option<Value> {
        self.0.get(key).map(Packed::unpack)
    }

    /// Unpacks one at a time.
    pub(crate) fn values(&self) -> impl Iterator<Item = Value> {
        self.0.values().map(Packed::unpack)
    }

    pub(crate) fn packed(&self) -> &BTreeMap<Key, Packed> {
        &self.0
    }

    pub(crate) fn uids(&self) -> impl Iterator<Item = &str> {
        self.0.values().map(|packed| packed.uid.as_str())
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn count_of(&self, kind: &str) -> usize {
        self.0.keys().filter(|key| key.kind == kind).count()
    }
}

impl FromIterator<Value> for Objects {
    fn from_iter<I: IntoIterator<Item = Value>>(values: I) -> Self {
        let mut objects = Self::default();
        values
            .into_iter()
            .for_each(|object| objects.insert(&object));
        objects
    }
}
