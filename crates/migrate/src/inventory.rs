//! A digest of each object at the cut-over, from which a rollback tells what has changed since.

use crate::{
    api::Api,
    error::{Error, StateError},
    names::{CONFIG_MAPS, migration_name, parked_owners_key},
    object::{Key, is_terminating, original_uid, text, without},
    objects::Objects,
};
use ring::digest::{SHA256, digest};
use serde_json::{Value, json};
use slipway_apply::escaped;
use std::collections::BTreeMap;

/// This many objects fit in one ConfigMap, even with the longest names.
const PAGE_SIZE: usize = 2000;
const DATA_KEY: &str = "digests.json";
/// The parts of an object that each have a digest, in their stored order.
const PARTS: [&str; 4] = [
    "spec",
    "labels or annotations",
    "finalizers or deletion",
    "status",
];

type Digests = [String; PARTS.len()];
type DigestsByObject = BTreeMap<String, Digests>;

/// Keeps the digests in numbered ConfigMaps, beside the state.
pub(crate) struct Inventory {
    api: Api,
    group: String,
}

impl Inventory {
    pub(crate) fn new(api: Api, group: &str) -> Self {
        Self {
            api,
            group: group.to_owned(),
        }
    }

    /// Replaces any earlier inventory with one of these copies.
    pub(crate) async fn record(&self, copies: &Objects) -> Result<(), Error> {
        self.delete().await?;

        let entries: Vec<(String, Digests)> = copies
            .values()
            .map(|copy| (Key::of(&copy).to_string(), digests(&copy, &self.group)))
            .collect();
        for (page, entries) in entries.chunks(PAGE_SIZE).enumerate() {
            let by_object: DigestsByObject = entries.iter().cloned().collect();
            let config_map = json!({
                "metadata": {"name": self.page_name(page)},
                "data": {DATA_KEY: json!(by_object).to_string()},
            });
            self.api.create(CONFIG_MAPS, &config_map).await?;
        }
        Ok(())
    }

    /// Describes how the `current` objects differ from the recorded ones.
    pub(crate) async fn changes(&self, current: &Objects) -> Result<Vec<String>, Error> {
        let mut recorded = DigestsByObject::new();
        for (page, config_map) in self.pages().await?.iter().enumerate() {
            let json = text(&config_map["data"][DATA_KEY]);
            let mut entries =
                serde_json::from_str(json).map_err(|cause| StateError::DamagedInventory {
                    name: self.page_name(page),
                    cause,
                })?;
            recorded.append(&mut entries);
        }
        Ok(describe_changes(recorded, current, &self.group))
    }

    /// Deletes the last page first. Reading stops at the first missing page, so an interruption
    /// must not leave any beyond a gap.
    pub(crate) async fn delete(&self) -> Result<(), Error> {
        let count = self.pages().await?.len();
        for page in (0..count).rev() {
            self.api.delete(&self.page_url(page)).await?;
        }
        Ok(())
    }

    async fn pages(&self) -> Result<Vec<Value>, Error> {
        let mut pages = Vec::new();
        while let Some(page) = self.api.get(&self.page_url(pages.len())).await? {
            pages.push(page);
        }
        Ok(pages)
    }

    fn page_name(&self, page: usize) -> String {
        format!("{}.inventory-{page}", migration_name(&self.group))
    }

    fn page_url(&self, page: usize) -> String {
        format!("{CONFIG_MAPS}/{}", escaped(&self.page_name(page)))
    }
}

fn digests(object: &Value, group: &str) -> Digests {
    let metadata = &object["metadata"];
    let annotations = without(&metadata["annotations"], &[&parked_owners_key(group)]);
    let parts = [
        without(object, &["apiVersion", "metadata", "status"]),
        json!([metadata["labels"], annotations]),
        json!([metadata["finalizers"], is_terminating(object)]),
        object["status"].clone(),
    ];
    parts.map(short_digest)
}

fn short_digest(mut value: Value) -> String {
    value.sort_all_objects();
    let hash = digest(&SHA256, value.to_string().as_bytes());
    data_encoding::HEXLOWER.encode(&hash.as_ref()[..8])
}

/// One line for each object that differs. Objects that differ only in status are just counted,
/// since controllers compute a status again.
fn describe_changes(mut recorded: DigestsByObject, current: &Objects, group: &str) -> Vec<String> {
    let mut lines = Vec::new();
    let mut status_only = 0;
    for object in current.values() {
        let key = Key::of(&object);
        let is_copy = original_uid(&object, group).is_some();
        let before = match recorded.remove(&key.to_string()) {
            Some(before) if is_copy => before,
            _ => {
                lines.push(format!("{key} was created"));
                continue;
            }
        };

        let after = digests(&object, group);
        let changed: Vec<&str> = (0..PARTS.len())
            .filter(|&part| before[part] != after[part])
            .map(|part| PARTS[part])
            .collect();
        match changed[..] {
            [] => {}
            ["status"] => status_only += 1,
            _ => lines.push(format!("{key} was changed: {}", changed.join("; "))),
        }
    }

    for key in recorded.keys() {
        lines.push(format!("{key} was deleted, and would come back"));
    }
    if status_only > 0 {
        lines.push(format!("{status_only} other objects have a newer status"));
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    fn copy(name: &str, patch: Value) -> Value {
        let mut object = json!({
            "kind": "K",
            "metadata": {"name": name, "annotations": {"migration.a.io/original-uid": "1"}},
        });
        json_patch::merge(&mut object, &patch);
        object
    }

    #[test]
    fn digests_are_stable() {
        // This is the SHA-256 of `null`. Stored inventories depend on it.
        assert_eq!(digests(&json!({}), "a.io")[3], "74234e98afe7498f");
    }

    #[test]
    fn each_sort_of_change_is_reported() {
        let mut recorded = DigestsByObject::new();
        for name in ["edited", "gone", "reported", "same"] {
            let object = copy(name, json!({}));
            recorded.insert(Key::of(&object).to_string(), digests(&object, "a.io"));
        }
        let current = [
            copy(
                "edited",
                json!({"spec": 1, "metadata": {"finalizers": ["a"]}}),
            ),
            copy("new", json!({})),
            copy("reported", json!({"status": 1})),
            copy("same", json!({"metadata": {"resourceVersion": "2"}})),
        ];

        assert_eq!(
            describe_changes(recorded, &current.into_iter().collect(), "a.io"),
            [
                "K edited was changed: spec; finalizers or deletion",
                "K new was created",
                "K gone was deleted, and would come back",
                "1 other objects have a newer status"
            ]
        );
    }
}
