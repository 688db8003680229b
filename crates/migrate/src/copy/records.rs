//! What a migration remembers of each copy. It is far less than the copy, so that large fleets fit
//! in memory.

use super::digests::Digests;
use crate::{
    object::{Key, resource_version, uid},
    objects::{Objects, Packed},
};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};

/// One copy, and the state of the original that it was made from. The inventory stores these.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct CopyRecord {
    pub(crate) uid: String,
    pub(crate) original_uid: String,
    /// The original's resourceVersion. `None` if the copy is not known to be complete.
    pub(crate) original_version: Option<String>,
    pub(crate) digests: Digests,
    /// The copy's own, which holds only while the copies are locked.
    #[serde(skip)]
    pub(crate) resource_version: String,
}

impl CopyRecord {
    /// The record of a copy that is not known to be complete.
    pub(super) fn new(copy: &Value, original_uid: &str, group: &str) -> Self {
        Self {
            uid: uid(copy).to_owned(),
            original_uid: original_uid.to_owned(),
            original_version: None,
            digests: Digests::of(copy, group),
            resource_version: resource_version(copy).to_owned(),
        }
    }

    /// The record of a copy that has all of `original`.
    pub(super) fn complete(copy: &Value, original: &Value, group: &str) -> Self {
        Self {
            original_version: Some(resource_version(original).to_owned()),
            ..Self::new(copy, uid(original), group)
        }
    }

    fn is_up_to_date_with(&self, original: &Packed) -> bool {
        self.original_uid == original.uid
            && self.original_version.as_ref() == Some(&original.resource_version)
    }
}

/// The records of all copies.
#[derive(Default)]
pub(crate) struct Copies {
    records: BTreeMap<Key, CopyRecord>,
    /// The records that differ from the inventory. `None` until there is an inventory.
    unsaved: Option<BTreeSet<Key>>,
}

impl Copies {
    pub(crate) fn records(&self) -> &BTreeMap<Key, CopyRecord> {
        &self.records
    }

    pub(crate) fn get(&self, key: &Key) -> Option<&CopyRecord> {
        self.records.get(key)
    }

    /// Replaces a record or, with `None`, removes it.
    pub(crate) fn set(&mut self, key: Key, record: Option<CopyRecord>) {
        if let Some(unsaved) = &mut self.unsaved {
            unsaved.insert(key.clone());
        }
        match record {
            Some(record) => self.records.insert(key, record),
            None => self.records.remove(&key),
        };
    }

    /// Notes that the inventory is up to date, and returns the keys for which it was not.
    pub(crate) fn mark_saved(&mut self) -> BTreeSet<Key> {
        self.unsaved.replace(BTreeSet::new()).unwrap_or_default()
    }

    /// Those of the CRDs' objects whose UIDs the source does not have. The garbage collector would
    /// delete their dependents while the old server answers.
    pub(crate) fn unknown_to_source(&self, in_crds: &Objects) -> Objects {
        in_crds.filtered(|key, object| {
            let record = self.records.get(key);
            record.is_none_or(|record| record.original_uid != object.uid)
        })
    }

    /// Whether most originals are gone. A server that has lost its data looks like that, and so does
    /// a small source after a late deletion.
    pub(crate) fn has_lost_most_originals(&self, source: &Objects) -> bool {
        self.stale(source).len() * 2 > self.records.len()
    }

    /// The copies whose originals are gone, or have been created again under the same name.
    pub(super) fn stale(&self, source: &Objects) -> Vec<Key> {
        let is_stale = |(key, record): &(&Key, &CopyRecord)| {
            let original = source.packed().get(key);
            original.is_none_or(|original| original.uid != record.original_uid)
        };
        let stale = self.records.iter().filter(is_stale);
        stale.map(|(key, _)| key.clone()).collect()
    }

    /// The originals that have no copy, or have changed since theirs was written.
    pub(super) fn outdated<'a>(&self, source: &'a Objects) -> Vec<&'a Key> {
        let is_outdated = |(key, original): &(&Key, &Packed)| {
            let record = self.records.get(key);
            record.is_none_or(|record| !record.is_up_to_date_with(original))
        };
        let outdated = source.packed().iter().filter(is_outdated);
        outdated.map(|(key, _)| key).collect()
    }
}
