//! The record of each copy at the cut-over. A resumed run tells late writes by it, and a rollback
//! tells what has changed since.

use crate::{
    api::Api,
    copy::{Copies, CopyRecord, Digests, Part},
    error::{Error, StateError, summarize},
    names::{CONFIG_MAPS, migration_name},
    object::{Key, original_uid, uid},
    objects::Objects,
};
use serde::de::Error as _;
use serde_json::{Value, json};
use slipway_apply::escaped;
use std::{
    collections::BTreeMap,
    sync::atomic::{AtomicUsize, Ordering},
};

/// This many records fit in one ConfigMap, even with the longest names.
const PAGE_SIZE: usize = 1500;
const DATA_KEY: &str = "copies.json";
/// With the first format of the state, a page had only four digests of each object, in hex.
const FIRST_DATA_KEY: &str = "digests.json";

/// Records by object. They replace those of earlier pages, and `None` removes one.
type Page = BTreeMap<String, Option<CopyRecord>>;

/// Keeps the records in numbered ConfigMaps, beside the state.
pub(crate) struct Inventory {
    api: Api,
    group: String,
    /// Known once this process has loaded or replaced the inventory.
    page_count: AtomicUsize,
}

impl Inventory {
    pub(crate) fn new(api: Api, group: &str) -> Self {
        Self {
            api,
            group: group.to_owned(),
            page_count: AtomicUsize::new(0),
        }
    }

    /// Replaces any earlier inventory with one of these copies.
    pub(crate) async fn replace(&self, copies: &mut Copies) -> Result<(), Error> {
        self.delete().await?;
        copies.mark_saved();
        self.append(copies.records().keys(), copies).await
    }

    /// Adds the records that have changed since `copies` were loaded or last saved.
    pub(crate) async fn update(&self, copies: &mut Copies) -> Result<(), Error> {
        let changed = copies.mark_saved();
        self.append(changed.iter(), copies).await
    }

    pub(crate) async fn load(&self) -> Result<Copies, Error> {
        let mut copies = Copies::default();
        let mut number = 0;
        while let Some(config_map) = self.api.get(&self.page_url(number)).await? {
            let page = parse_page(&config_map["data"]);
            let page = page.map_err(|cause| StateError::DamagedInventory {
                name: self.page_name(number),
                cause,
            })?;
            for (key, record) in page {
                copies.set(Key::parse(&key), record);
            }
            number += 1;
        }
        self.page_count.store(number, Ordering::Relaxed);
        copies.mark_saved();
        Ok(copies)
    }

    /// Describes how the `current` objects differ from the recorded ones.
    pub(crate) async fn changes(&self, current: &Objects) -> Result<Vec<String>, Error> {
        Ok(describe_changes(&self.load().await?, current, &self.group))
    }

    /// Deletes the last page first. Reading stops at the first missing page, so an interruption
    /// must not leave any beyond a gap.
    pub(crate) async fn delete(&self) -> Result<(), Error> {
        let mut count = 0;
        while self.api.get(&self.page_url(count)).await?.is_some() {
            count += 1;
        }
        for number in (0..count).rev() {
            self.api.delete(&self.page_url(number)).await?;
        }
        self.page_count.store(0, Ordering::Relaxed);
        Ok(())
    }

    async fn append(&self, keys: impl Iterator<Item = &Key>, copies: &Copies) -> Result<(), Error> {
        let keys: Vec<&Key> = keys.collect();
        for keys in keys.chunks(PAGE_SIZE) {
            let entry = |key: &&Key| (key.to_string(), copies.get(key).cloned());
            let page: Page = keys.iter().map(entry).collect();
            let json =
                serde_json::to_string(&page).map_err(|cause| StateError::Encode { cause })?;

            let number = self.page_count.fetch_add(1, Ordering::Relaxed);
            let config_map = json!({
                "metadata": {"name": self.page_name(number)},
                "data": {DATA_KEY: json},
            });
            self.api.create(CONFIG_MAPS, &config_map).await?;
        }
        Ok(())
    }

    fn page_name(&self, number: usize) -> String {
        format!("{}.inventory-{number}", migration_name(&self.group))
    }

    fn page_url(&self, number: usize) -> String {
        format!("{CONFIG_MAPS}/{}", escaped(&self.page_name(number)))
    }
}

fn parse_page(data: &Value) -> serde_json::Result<Page> {
    let Some(json) = data[FIRST_DATA_KEY].as_str() else {
        return serde_json::from_str(data[DATA_KEY].as_str().unwrap_or_default());
    };
    let mut page = Page::new();
    for (key, digests) in serde_json::from_str::<BTreeMap<String, [String; 4]>>(json)? {
        let mut record = CopyRecord::default();
        for (digest, hex) in record.digests.0.iter_mut().zip(digests) {
            *digest = u64::from_str_radix(&hex, 16).map_err(serde_json::Error::custom)?;
        }
        page.insert(key, Some(record));
    }
    Ok(page)
}

/// One line for each object that differs. Objects that differ only in status are just counted,
/// since controllers compute a status again.
fn describe_changes(recorded: &Copies, current: &Objects, group: &str) -> Vec<String> {
    let mut lines = Vec::new();
    let mut status_only = 0;
    for object in current.values() {
        let key = Key::of(&object);
        // A record of the first format has no UID, and its copy has the annotation.
        let is_of_this_object = |record: &&CopyRecord| match record.uid.as_str() {
            "" => original_uid(&object, group).is_some(),
            recorded => recorded == uid(&object),
        };
        let Some(record) = recorded.get(&key).filter(is_of_this_object) else {
            lines.push(format!("{key} was created"));
            continue;
        };

        let mut changed = record.digests.differing_parts(&Digests::of(&object, group));
        // A rollback rewrites references itself.
        changed.retain(|part| *part != Part::Owners);
        match changed[..] {
            [] => {}
            [Part::Status] => status_only += 1,
            _ => lines.push(format!("{key} was changed: {}", summarize(changed))),
        }
    }

    for key in recorded.records().keys() {
        if !current.packed().contains_key(key) {
            lines.push(format!("{key} was deleted, and would come back"));
        }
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
        let annotations = json!({"migration.a.io/original-uid": "1"});
        let mut object = json!({
            "kind": "K",
            "metadata": {"name": name, "uid": name, "annotations": annotations},
        });
        json_patch::merge(&mut object, &patch);
        object
    }

    fn page_in_each_format(names: &[&str]) -> [Value; 2] {
        let mut first = json!({});
        let mut latest = json!({});
        for name in names {
            let digests = Digests::of(&copy(name, json!({})), "a.io");
            let hex = digests.0[..4].iter().map(|digest| format!("{digest:016x}"));
            first[format!("K {name}")] = hex.collect();
            latest[format!("K {name}")] = json!({"uid": name, "originalUid": "1", "originalVersion": "2", "digests": digests});
        }
        [
            json!({FIRST_DATA_KEY: first.to_string()}),
            json!({DATA_KEY: latest.to_string()}),
        ]
    }

    #[test]
    fn each_sort_of_change_is_reported_from_either_format() {
        let edit = json!({"spec": 1, "metadata": {"finalizers": ["a"]}});
        let current: Objects = [
            copy("edited", edit),
            copy("new", json!({})),
            copy(
                "replaced",
                json!({"metadata": {"uid": "2", "annotations": null}}),
            ),
            copy("reported", json!({"status": 1})),
            copy("same", json!({"metadata": {"resourceVersion": "2"}})),
        ]
        .into_iter()
        .collect();

        for data in page_in_each_format(&["edited", "gone", "replaced", "reported", "same"]) {
            let mut recorded = Copies::default();
            for (key, record) in parse_page(&data).unwrap() {
                recorded.set(Key::parse(&key), record);
            }
            assert_eq!(
                describe_changes(&recorded, &current, "a.io"),
                [
                    "K edited was changed: spec; finalizers or deletion",
                    "K new was created",
                    "K replaced was created",
                    "K gone was deleted, and would come back",
                    "1 other objects have a newer status"
                ]
            );
        }
    }
}
