//! The rules for owner references while their owners change UID.
//!
//! The garbage collector deletes an object whose owners it cannot find, and remembers a UID that it once missed. So a
//! reference must never name a UID that the version in it does not serve, even for a moment. Across a switch it is
//! parked in an annotation, where the collector does not look.

use crate::object::{annotation_key, items, name, split_api_version, text};
use serde_json::{Value, json};
use std::collections::HashMap;

/// What becomes of the references to one UID.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Fate {
    Park,
    Point {
        version: String,
        uid: String,
    },
    /// The owner will not exist, and its dependents must not go with it.
    Drop,
}

pub(crate) struct Fates {
    pub(crate) group: String,
    pub(crate) by_uid: HashMap<String, Fate>,
}

pub(crate) struct Repointed {
    /// The new `ownerReferences` and annotation, as a merge patch of the metadata.
    pub(crate) patch: Value,
    /// The owners that were let go, as kind and name.
    pub(crate) dropped: Vec<String>,
}

fn parking_key(group: &str) -> String {
    annotation_key(group, "parked-owners")
}

/// An object's references into the group, with those that are parked.
pub(crate) fn owners_in(object: &Value, group: &str) -> Vec<Value> {
    let live = items(&object["metadata"]["ownerReferences"])
        .iter()
        .filter(|it| is_into(it, group));
    live.cloned().chain(parked(object, group)).collect()
}

pub(crate) fn is_into(reference: &Value, group: &str) -> bool {
    split_api_version(text(&reference["apiVersion"])).0 == group
}

/// Some controllers hand their object's annotations down, so the record says whose it is.
fn parked(object: &Value, group: &str) -> Vec<Value> {
    let record: Value =
        serde_json::from_str(text(&object["metadata"]["annotations"][parking_key(group)]))
            .unwrap_or_default();
    let is_its_own = record["kind"] == text(&object["kind"]) && record["name"] == name(object);
    items(&record["owners"])
        .iter()
        .filter(|it| is_its_own && is_into(it, group))
        .cloned()
        .collect()
}

/// The annotations of an object with these references parked, as a merge patch.
pub(crate) fn park_in(name: &str, kind: &str, owners: &[Value], group: &str) -> Value {
    let record = (!owners.is_empty())
        .then(|| json!({"kind": kind, "name": name, "owners": owners}).to_string());
    json!({parking_key(group): record})
}

impl Fates {
    /// `None` if nothing changes. A reference with no fate stays if it is live, and is dropped if it is parked.
    pub(crate) fn repoint(&self, object: &Value) -> Option<Repointed> {
        let was_live = items(&object["metadata"]["ownerReferences"]);
        let was_parked = parked(object, &self.group);
        let is_parking = self.by_uid.values().next() == Some(&Fate::Park);
        let mut live = Vec::<Value>::new();
        let mut parking = Vec::new();
        let mut dropped = Vec::new();
        for (index, mut reference) in was_live.iter().chain(&was_parked).cloned().enumerate() {
            let fate = self
                .by_uid
                .get(text(&reference["uid"]))
                .filter(|_| is_into(&reference, &self.group));
            match fate {
                None if index < was_live.len() => live.push(reference),
                None | Some(Fate::Park) if is_parking => parking.push(reference),
                Some(Fate::Point { version, uid }) => {
                    reference["apiVersion"] = json!(format!("{}/{version}", self.group));
                    reference["uid"] = json!(uid);
                    // Another controller may have adopted it while it had none.
                    if index >= was_live.len()
                        && live.iter().any(|it| it["controller"] == true)
                        && reference["controller"] == true
                    {
                        reference["controller"] = json!(false);
                    }
                    if live.iter().all(|it| it["uid"] != *uid) {
                        live.push(reference);
                    }
                }
                _ => dropped.push(format!(
                    "{} {}",
                    text(&reference["kind"]),
                    text(&reference["name"])
                )),
            }
        }
        (live != was_live || parking != was_parked).then(|| {
            let annotations = park_in(name(object), text(&object["kind"]), &parking, &self.group);
            let live = Some(live).filter(|it| !it.is_empty());
            let patch = json!({"ownerReferences": live, "annotations": annotations});
            Repointed { patch, dropped }
        })
    }

    /// Makes the change in the object itself.
    pub(crate) fn apply(&self, object: &mut Value) {
        if let Some(repointed) = self.repoint(object) {
            json_patch::merge(&mut object["metadata"], &repointed.patch);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fates(by_uid: impl IntoIterator<Item = (String, Fate)>) -> Fates {
        Fates {
            group: "a.io".into(),
            by_uid: by_uid.into_iter().collect(),
        }
    }

    fn reference(api_version: &str, uid: &str, controller: bool) -> Value {
        json!({"apiVersion": api_version, "kind": "K", "name": "n", "uid": uid, "controller": controller})
    }

    fn point(uid: &str, version: &str) -> Fate {
        Fate::Point {
            version: version.into(),
            uid: uid.into(),
        }
    }

    #[test]
    fn parking_and_pointing_there_and_back_keeps_every_reference() {
        for seed in 0..200 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let controller = rng.usize(..5);
            let references = (0..rng.usize(1..5)).map(|index| {
                reference(
                    ["a.io/v1", "b.io/v1", "v1"][rng.usize(..3)],
                    &format!("old{index}"),
                    index == controller,
                )
            });
            let original = json!({"metadata": {"ownerReferences": Value::from_iter(references)}});
            let mut object = original.clone();
            for (from, to, version) in [("old", "new", "v2"), ("new", "old", "v1")] {
                let park = fates((0..5).map(|index| (format!("{from}{index}"), Fate::Park)));
                park.apply(&mut object);
                assert!(park.repoint(&object).is_none(), "seed {seed}");
                assert!(
                    items(&object["metadata"]["ownerReferences"])
                        .iter()
                        .all(|it| !is_into(it, "a.io"))
                );
                fates(
                    (0..5).map(|it| (format!("{from}{it}"), point(&format!("{to}{it}"), version))),
                )
                .apply(&mut object);
                assert_eq!(
                    owners_in(&object, "a.io").len(),
                    owners_in(&original, "a.io").len(),
                    "seed {seed}"
                );
            }
            let mut references = items(&object["metadata"]["ownerReferences"]).to_vec();
            references.sort_by_key(|it| it["uid"].to_string());
            assert_eq!(
                json!(references),
                original["metadata"]["ownerReferences"],
                "seed {seed}"
            );
        }
    }

    #[test]
    fn a_vanished_owner_is_let_go_and_an_adopter_stays_in_control() {
        let parked = park_in(
            "",
            "",
            &[
                reference("a.io/v1", "gone", false),
                reference("a.io/v1", "old", true),
            ],
            "a.io",
        );
        let heir = json!({"kind": "ReplicaSet", "metadata": {"annotations": parked}});
        assert!(
            owners_in(&heir, "a.io").is_empty(),
            "the record is somebody else's"
        );
        let dangling = reference("a.io/v1", "dangling", false);
        let adopter = reference("v1", "adopter", true);
        let object =
            json!({"metadata": {"ownerReferences": [dangling, adopter], "annotations": parked}});
        let repointed = fates([("old".into(), point("new", "v2"))])
            .repoint(&object)
            .unwrap();
        assert_eq!(
            repointed.patch["ownerReferences"],
            json!([dangling, adopter, reference("a.io/v2", "new", false)])
        );
        assert_eq!(repointed.dropped, ["K n"]);
    }
}
