//! Rewrites owner references while their owners change UID.
//!
//! The garbage collector deletes an object whose owners it cannot find, and remembers a UID that it
//! once missed. So a reference must never name a UID that its version does not serve, even for a
//! moment. During a switch it is *parked*: moved to an annotation, where the garbage collector does
//! not look.

use crate::{
    names::parked_owners_key,
    object::{Key, group_of, items, name, namespace, owner_references, text},
    objects::Objects,
    source::Source,
};
use serde_json::{Value, json};
use std::collections::HashMap;

/// What to do with the references to one owner.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum OwnerAction {
    /// Move them to the annotation.
    Park,
    /// Make them real references to this version and UID.
    Point { version: String, uid: String },
    /// Remove them. The owner will not exist, and its dependents must not be deleted with it.
    Remove,
}

impl OwnerAction {
    pub(crate) fn point(version: &str, uid: &str) -> Self {
        Self::Point {
            version: version.to_owned(),
            uid: uid.to_owned(),
        }
    }
}

/// An action for each of a group's owners, by UID. Either all of them park, or none does.
pub(crate) struct OwnerActions {
    group: String,
    by_uid: HashMap<String, OwnerAction>,
    /// A reference that has the right UID keeps its `apiVersion` if that is one of these.
    valid_api_versions: Vec<String>,
}

/// The change that [`OwnerActions`] call for in one object.
pub(crate) struct OwnerPatch {
    /// The new `ownerReferences` and annotation, as a merge patch of the metadata.
    pub(crate) metadata: Value,
    /// The kind and name of each owner whose reference is removed.
    pub(crate) removed: Vec<String>,
}

impl OwnerActions {
    pub(crate) fn new(group: &str) -> Self {
        Self {
            group: group.to_owned(),
            by_uid: HashMap::new(),
            valid_api_versions: Vec::new(),
        }
    }

    /// The same action for each of the owners.
    pub(crate) fn for_all(group: &str, owners: &Objects, action: OwnerAction) -> Self {
        let mut actions = Self::new(group);
        for uid in owners.uids() {
            actions.insert(uid, action.clone());
        }
        actions
    }

    /// Points references to an original, or to its copy, at the original. References to a copy that
    /// has no original are removed.
    pub(crate) fn to_originals(
        group: &str,
        source: &Source,
        copies: &Objects,
        originals: &Objects,
    ) -> Self {
        let point = |key: &Key, uid: &str| {
            let kind = source.kinds.iter().find(|kind| kind.kind == key.kind);
            OwnerAction::point(kind.map_or(&source.version, |kind| &kind.version), uid)
        };

        let mut actions = Self::new(group);
        let versions = source.versions().into_iter();
        actions.valid_api_versions = versions
            .map(|version| format!("{group}/{version}"))
            .collect();
        for (key, copy) in copies.packed() {
            let action = match originals.original_of(key, copy) {
                Some(original) => point(key, &original.uid),
                None => OwnerAction::Remove,
            };
            actions.insert(&copy.uid, action);
        }
        for (key, original) in originals.packed() {
            actions.insert(&original.uid, point(key, &original.uid));
        }
        actions
    }

    pub(crate) fn insert(&mut self, uid: &str, action: OwnerAction) {
        self.by_uid.insert(uid.to_owned(), action);
    }

    /// The change to make in an object, or `None` if it needs none.
    ///
    /// A live reference with no action stays. A parked one with no action has lost its owner, and
    /// is removed unless these actions are parking.
    pub(crate) fn patch_for(&self, object: &Value) -> Option<OwnerPatch> {
        let live_before = owner_references(object);
        let parked_before = parked_references(object, &self.group);
        let is_parking = self.by_uid.values().next() == Some(&OwnerAction::Park);

        let mut live: Vec<Value> = Vec::new();
        let mut parked = Vec::new();
        let mut removed = Vec::new();
        for (index, reference) in live_before.iter().chain(&parked_before).enumerate() {
            let was_parked = index >= live_before.len();
            let mut reference = reference.clone();
            match self.action_for(&reference) {
                None if !was_parked => live.push(reference),
                None | Some(OwnerAction::Park) if is_parking => parked.push(reference),
                Some(OwnerAction::Point { version, uid }) => {
                    let is_valid = |valid: &String| reference["apiVersion"] == *valid;
                    if reference["uid"] != *uid || !self.valid_api_versions.iter().any(is_valid) {
                        reference["apiVersion"] = json!(format!("{}/{version}", self.group));
                    }
                    reference["uid"] = json!(uid);
                    // Another controller may have adopted the object while this reference was
                    // parked, and an object can have only one.
                    if was_parked && is_controller(&reference) && live.iter().any(is_controller) {
                        reference["controller"] = json!(false);
                    }
                    if live.iter().all(|other| other["uid"] != *uid) {
                        live.push(reference);
                    }
                }
                _ => removed.push(describe_owner(&reference)),
            }
        }

        if live == live_before && parked == parked_before {
            return None;
        }
        let annotations = parking_patch(name(object), text(&object["kind"]), &parked, &self.group);
        let references = if live.is_empty() { None } else { Some(live) };
        Some(OwnerPatch {
            metadata: json!({"ownerReferences": references, "annotations": annotations}),
            removed,
        })
    }

    /// Makes the change in an object in memory.
    pub(crate) fn apply(&self, object: &mut Value) {
        if let Some(patch) = self.patch_for(object) {
            json_patch::merge(&mut object["metadata"], &patch.metadata);
        }
    }

    fn action_for(&self, reference: &Value) -> Option<&OwnerAction> {
        if group_of(reference) != self.group {
            return None;
        }
        self.by_uid.get(text(&reference["uid"]))
    }
}

/// An object's references to owners in the group, the parked ones included.
pub(crate) fn owners_in_group(object: &Value, group: &str) -> Vec<Value> {
    let mut references = references_into(owner_references(object), group);
    references.extend(parked_references(object, group));
    references
}

pub(crate) fn has_parked_owners(object: &Value, group: &str) -> bool {
    !parked_references(object, group).is_empty()
}

/// Where an owner may be: in its dependent's namespace, or in none.
pub(crate) fn owner_keys(reference: &Value, dependent: &Value) -> [Key; 2] {
    [namespace(dependent), ""].map(|namespace| {
        Key::new(
            text(&reference["kind"]),
            namespace,
            text(&reference["name"]),
        )
    })
}

/// The kind and name in an owner reference.
pub(crate) fn describe_owner(reference: &Value) -> String {
    format!("{} {}", text(&reference["kind"]), text(&reference["name"]))
}

/// A merge patch of an object's annotations, after which exactly `references` are parked.
pub(crate) fn parking_patch(name: &str, kind: &str, references: &[Value], group: &str) -> Value {
    let record = if references.is_empty() {
        None
    } else {
        Some(json!({"kind": kind, "name": name, "owners": references}).to_string())
    };
    json!({parked_owners_key(group): record})
}

fn parked_references(object: &Value, group: &str) -> Vec<Value> {
    let annotation = text(&object["metadata"]["annotations"][parked_owners_key(group)]);
    let record: Value = serde_json::from_str(annotation).unwrap_or_default();

    // Some controllers copy an object's annotations to its children. So the record names the object
    // that it was written for, and counts for no other.
    if record["kind"] != text(&object["kind"]) || record["name"] != name(object) {
        return Vec::new();
    }
    references_into(items(&record["owners"]), group)
}

fn references_into(references: &[Value], group: &str) -> Vec<Value> {
    references
        .iter()
        .filter(|reference| group_of(reference) == group)
        .cloned()
        .collect()
}

fn is_controller(reference: &Value) -> bool {
    reference["controller"] == true
}

#[cfg(test)]
mod tests {
    use super::*;

    const GROUP: &str = "a.io";

    fn reference(api_version: &str, uid: &str, controller: bool) -> Value {
        json!({
            "apiVersion": api_version,
            "kind": "K",
            "name": "n",
            "uid": uid,
            "controller": controller,
        })
    }

    /// An object with up to four owners, whose UIDs are `old0`, `old1` and so on.
    fn random_dependent(seed: u64) -> Value {
        let mut rng = fastrand::Rng::with_seed(seed);
        let controller = rng.usize(..5);
        let mut references = Vec::new();
        for index in 0..rng.usize(1..5) {
            let api_version = ["a.io/v1", "b.io/v1", "v1"][rng.usize(..3)];
            references.push(reference(
                api_version,
                &format!("old{index}"),
                index == controller,
            ));
        }
        json!({"metadata": {"ownerReferences": references}})
    }

    #[test]
    fn parking_and_pointing_there_and_back_keeps_every_reference() {
        for seed in 0..200 {
            let original = random_dependent(seed);
            let mut object = original.clone();
            for (from, to, version) in [("old", "new", "v2"), ("new", "old", "v1")] {
                let mut park = OwnerActions::new(GROUP);
                let mut point = OwnerActions::new(GROUP);
                for index in 0..5 {
                    let uid = format!("{from}{index}");
                    park.insert(&uid, OwnerAction::Park);
                    point.insert(&uid, OwnerAction::point(version, &format!("{to}{index}")));
                }

                park.apply(&mut object);
                assert!(park.patch_for(&object).is_none(), "seed {seed}");
                assert!(references_into(owner_references(&object), GROUP).is_empty());

                point.apply(&mut object);
                assert_eq!(
                    owners_in_group(&object, GROUP).len(),
                    owners_in_group(&original, GROUP).len(),
                    "seed {seed}"
                );
            }

            let mut references = owner_references(&object).to_vec();
            references.sort_by_key(|reference| reference["uid"].to_string());
            assert_eq!(references, owner_references(&original), "seed {seed}");
        }
    }

    #[test]
    fn a_vanished_owner_is_removed_and_an_adopter_stays_the_controller() {
        let references = [
            reference("a.io/v1", "gone", false),
            reference("a.io/v1", "old", true),
        ];
        let annotations = parking_patch("", "", &references, GROUP);
        let child = json!({"kind": "ReplicaSet", "metadata": {"annotations": annotations}});
        assert!(
            owners_in_group(&child, GROUP).is_empty(),
            "the record is another object's"
        );

        let dangling = reference("a.io/v1", "dangling", false);
        let adopter = reference("v1", "adopter", true);
        let object = json!({
            "metadata": {"ownerReferences": [dangling, adopter], "annotations": annotations},
        });
        let mut actions = OwnerActions::new(GROUP);
        actions.insert("old", OwnerAction::point("v2", "new"));

        let patch = actions.patch_for(&object).unwrap();
        assert_eq!(
            patch.metadata["ownerReferences"],
            json!([dangling, adopter, reference("a.io/v2", "new", false)])
        );
        assert_eq!(patch.removed, ["K n"]);
    }
}
