//! The order in which copies are created through the API. A reference needs its owner's new UID.

use crate::{
    object::{Key, text, uid},
    owners::owners_in_group,
};
use serde_json::Value;
use std::collections::BTreeSet;

/// An object's place in the graph of owners.
struct OwnerNode {
    key: Key,
    uid: String,
    owner_uids: Vec<String>,
}

/// Sorts the objects into levels, so that each comes after its owners. Objects in a cycle of
/// owners, and their dependents, make up the last level.
pub(super) fn owners_first(objects: impl Iterator<Item = Value>, group: &str) -> Vec<Vec<Key>> {
    let mut remaining = Vec::new();
    for object in objects {
        let owner_uids = owners_in_group(&object, group)
            .iter()
            .map(|reference| text(&reference["uid"]).to_owned())
            .collect();
        remaining.push(OwnerNode {
            key: Key::of(&object),
            uid: uid(&object).to_owned(),
            owner_uids,
        });
    }

    let mut levels = Vec::new();
    while !remaining.is_empty() {
        let unplaced: BTreeSet<String> = remaining.iter().map(|node| node.uid.clone()).collect();
        let mut level: Vec<OwnerNode> = remaining
            .extract_if(.., |node| {
                node.owner_uids.iter().all(|uid| !unplaced.contains(uid))
            })
            .collect();
        if level.is_empty() {
            level = std::mem::take(&mut remaining);
        }
        levels.push(level.into_iter().map(|node| node.key).collect());
    }
    levels
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn owned(name: &str, owner: &str) -> Value {
        let references = json!([{"apiVersion": "g/v", "uid": owner}]);
        json!({"metadata": {"name": name, "uid": name, "ownerReferences": references}})
    }

    #[test]
    fn owners_come_first_and_a_cycle_comes_last() {
        let objects = [
            owned("a", "b"),
            owned("b", "c"),
            owned("c", "gone"),
            owned("x", "y"),
            owned("y", "x"),
        ];
        let levels = owners_first(objects.into_iter(), "g");

        let names: Vec<String> = levels
            .iter()
            .map(|keys| keys.iter().map(ToString::to_string).collect())
            .collect();
        assert_eq!(names, [" c", " b", " a", " x y"]);
    }
}
