//! Tells which parts of an object have changed, without keeping the object.

use crate::{
    names::parked_owners_key,
    object::{is_terminating, owner_references, without},
};
use ring::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::fmt;

/// A part of an object that has a digest of its own.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Part {
    /// Everything but the metadata and the status.
    Spec,
    LabelsAndAnnotations,
    FinalizersAndDeletion,
    Status,
    Owners,
}

impl Part {
    /// In their stored order.
    const ALL: [Self; 5] = [
        Self::Spec,
        Self::LabelsAndAnnotations,
        Self::FinalizersAndDeletion,
        Self::Status,
        Self::Owners,
    ];

    /// What the digest covers. It leaves out what a migration itself rewrites: parked references,
    /// the order of references, and the version that one names.
    fn content(self, object: &Value, group: &str) -> Value {
        let metadata = &object["metadata"];
        match self {
            Self::Spec => without(object, &["apiVersion", "metadata", "status"]),
            Self::LabelsAndAnnotations => {
                let annotations = without(&metadata["annotations"], &[&parked_owners_key(group)]);
                json!([metadata["labels"], annotations])
            }
            Self::FinalizersAndDeletion => json!([metadata["finalizers"], is_terminating(object)]),
            Self::Status => object["status"].clone(),
            Self::Owners => {
                let mut references = owner_references(object).to_vec();
                references.sort_by_cached_key(|reference| reference["uid"].to_string());
                let unversioned = |reference| without(reference, &["apiVersion"]);
                references.iter().map(unversioned).collect()
            }
        }
    }

    /// Gives `object` this part as `other` has it.
    pub(super) fn take_from(self, other: &Value, object: &mut Value) {
        let metadata_fields: &[&str] = match self {
            Self::Spec | Self::Status => &[],
            Self::LabelsAndAnnotations => &["labels", "annotations"],
            Self::FinalizersAndDeletion => &["finalizers", "deletionTimestamp"],
            Self::Owners => &["ownerReferences"],
        };
        replace_fields(&other["metadata"], &mut object["metadata"], |name| {
            metadata_fields.contains(&name)
        });
        replace_fields(other, object, |name| match name {
            "metadata" => false,
            "status" => self == Self::Status,
            _ => self == Self::Spec,
        });
    }
}

fn replace_fields(from: &Value, to: &mut Value, is_replaced: impl Fn(&str) -> bool) {
    if let (Value::Object(from), Value::Object(to)) = (from, to) {
        to.retain(|name, _| !is_replaced(name));
        let taken = from.iter().filter(|(name, _)| is_replaced(name));
        to.extend(taken.map(|(name, value)| (name.clone(), value.clone())));
    }
}

impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Spec => "spec",
            Self::LabelsAndAnnotations => "labels or annotations",
            Self::FinalizersAndDeletion => "finalizers or deletion",
            Self::Status => "status",
            Self::Owners => "owners",
        })
    }
}

/// The first 8 bytes of the SHA-256 of each part. The default differs from any object's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize)]
pub(crate) struct Digests(pub(crate) [u64; Part::ALL.len()]);

impl Digests {
    pub(crate) fn of(object: &Value, group: &str) -> Self {
        Self(Part::ALL.map(|part| {
            let mut content = part.content(object, group);
            content.sort_all_objects();
            let hash = digest(&SHA256, content.to_string().as_bytes());
            let start = hash.as_ref().first_chunk().copied();
            u64::from_be_bytes(start.unwrap_or_default())
        }))
    }

    pub(crate) fn differing_parts(&self, other: &Self) -> Vec<Part> {
        let differs = |part: &Part| self.0[*part as usize] != other.0[*part as usize];
        Part::ALL.into_iter().filter(differs).collect()
    }

    /// Takes the digests of these parts from `other`.
    pub(super) fn update(&mut self, parts: &[Part], other: &Self) {
        for part in parts {
            self.0[*part as usize] = other.0[*part as usize];
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn digests_are_stable() {
        // This is the SHA-256 of `null`. Stored inventories depend on it.
        assert_eq!(Digests::of(&json!({}), "a.io").0[3], 0x7423_4e98_afe7_498f);
    }

    #[test]
    fn taking_a_part_changes_its_digest_and_no_other() {
        let empty = json!({"metadata": {"name": "a"}});
        let full = json!({
            "metadata": {
                "name": "a",
                "labels": {"a": "b"},
                "annotations": {"a": "b"},
                "finalizers": ["a"],
                "deletionTimestamp": "2020-01-01T00:00:00Z",
                "ownerReferences": [{"uid": "1"}],
            },
            "spec": 1,
            "data": 2,
            "status": 3,
        });
        for (from, to) in [(&empty, &full), (&full, &empty)] {
            let mut object = from.clone();
            for part in Part::ALL {
                let before = Digests::of(&object, "a.io");
                part.take_from(to, &mut object);
                let after = Digests::of(&object, "a.io");
                assert_eq!(before.differing_parts(&after), [part]);
            }
            assert_eq!(&object, to);
        }
    }
}
