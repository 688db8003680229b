//! A digest of each object at the cut-over, by which a rollback tells what has changed since.

use crate::{
    Error, Migration,
    api::escaped,
    object::{Key, annotation_key, is_terminating, original_uid, text, without},
    objects::Objects,
    state::CONFIG_MAPS,
};
use serde_json::{Value, json};
use std::collections::BTreeMap;

/// With the longest names, this many fit in one ConfigMap.
const PER_CONFIG_MAP: usize = 2000;
const KEY: &str = "digests.json";
const PARTS: [&str; 4] = [
    "spec",
    "labels or annotations",
    "finalizers or deletion",
    "status",
];

type Inventory = BTreeMap<String, [String; PARTS.len()]>;

fn digests(object: &Value, group: &str) -> [String; PARTS.len()] {
    let metadata = &object["metadata"];
    let annotations = without(
        &metadata["annotations"],
        &[&annotation_key(group, "parked-owners")],
    );
    [
        without(object, &["apiVersion", "metadata", "status"]),
        json!([metadata["labels"], annotations]),
        json!([metadata["finalizers"], is_terminating(object)]),
        object["status"].clone(),
    ]
    .map(|mut part| {
        part.sort_all_objects();
        let digest = ring::digest::digest(&ring::digest::SHA256, part.to_string().as_bytes());
        data_encoding::HEXLOWER.encode(&digest.as_ref()[..8])
    })
}

/// One line for each object that differs. Controllers work a status out again, so those are only counted.
fn changes(mut then: Inventory, now: &Objects, group: &str) -> Vec<String> {
    let mut lines = Vec::new();
    let mut status_only = 0;
    for object in now.values() {
        let key = Key::of(&object);
        let object = &object;
        let Some(before) = then
            .remove(&key.to_string())
            .filter(|_| original_uid(object, group).is_some())
        else {
            lines.push(format!("{key} was created"));
            continue;
        };
        let after = digests(object, group);
        match Vec::from_iter(
            (0..PARTS.len())
                .filter(|part| before[*part] != after[*part])
                .map(|part| PARTS[part]),
        )[..]
        {
            [] => {}
            ["status"] => status_only += 1,
            ref parts => lines.push(format!("{key} was changed: {}", parts.join("; "))),
        }
    }
    lines.extend(
        then.keys()
            .map(|key| format!("{key} was deleted, and would come back")),
    );
    lines.extend(
        (status_only > 0).then(|| format!("{status_only} other objects have a newer status")),
    );
    lines
}

impl Migration {
    fn inventory_name(&self, page: usize) -> String {
        format!("{}.inventory-{page}", self.name())
    }

    fn inventory_url(&self, page: usize) -> String {
        format!("{CONFIG_MAPS}/{}", escaped(&self.inventory_name(page)))
    }

    pub(crate) async fn take_inventory(&self, copies: &Objects) -> Result<(), Error> {
        self.forget_inventory().await?;
        let entries = Vec::from_iter(
            copies
                .values()
                .map(|copy| (Key::of(&copy).to_string(), digests(&copy, &self.group))),
        );
        for (page, entries) in entries.chunks(PER_CONFIG_MAP).enumerate() {
            let digests = json!(Inventory::from_iter(entries.iter().cloned())).to_string();
            let stored =
                json!({"metadata": {"name": self.inventory_name(page)}, "data": {KEY: digests}});
            self.admin.create(CONFIG_MAPS, &stored).await?;
        }
        Ok(())
    }

    pub(crate) async fn changes_since_cut_over(&self, now: &Objects) -> Result<Vec<String>, Error> {
        let mut then = Inventory::new();
        for (page, stored) in self.inventory_pages().await?.iter().enumerate() {
            let damaged = |error| {
                Error::Unfit(format!(
                    "the ConfigMap {} is damaged: {error}",
                    self.inventory_name(page)
                ))
            };
            then.append(&mut serde_json::from_str(text(&stored["data"][KEY])).map_err(damaged)?);
        }
        Ok(changes(then, now, &self.group))
    }

    /// From the last page down, so that an interruption leaves no page beyond a gap.
    pub(crate) async fn forget_inventory(&self) -> Result<(), Error> {
        for page in (0..self.inventory_pages().await?.len()).rev() {
            self.admin
                .delete(&self.inventory_url(page), "Background")
                .await?;
        }
        Ok(())
    }

    async fn inventory_pages(&self) -> Result<Vec<Value>, Error> {
        let mut pages = Vec::new();
        while let Some(page) = self.admin.get(&self.inventory_url(pages.len())).await? {
            pages.push(page);
        }
        Ok(pages)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn digests_are_stable_and_each_sort_of_change_is_told() {
        let object = |name: &str, patch: Value| {
            let mut object = json!({"kind": "K", "metadata": {"name": name, "annotations": {"migration.a.io/original-uid": "1"}}});
            json_patch::merge(&mut object, &patch);
            (Key::of(&object), object)
        };
        // The SHA-256 of `null`. Stored inventories depend on it.
        assert_eq!(digests(&json!({}), "a.io")[3], "74234e98afe7498f");
        let then = ["edited", "gone", "reported", "same"].map(|name| object(name, json!({})));
        let now = [
            object(
                "edited",
                json!({"spec": 1, "metadata": {"finalizers": ["a"]}}),
            ),
            object("new", json!({})),
            object("reported", json!({"status": 1})),
            object("same", json!({"metadata": {"resourceVersion": "2"}})),
        ];
        assert_eq!(
            changes(
                then.map(|(key, object)| (key.to_string(), digests(&object, "a.io")))
                    .into(),
                &now.into_iter().map(|(_, object)| object).collect(),
                "a.io"
            ),
            [
                "K edited was changed: spec; finalizers or deletion",
                "K new was created",
                "K gone was deleted, and would come back",
                "1 other objects have a newer status"
            ]
        );
    }
}
