//! Keeps `metadata.managedFields` true to what conversion does to an object.
//!
//! The API server records each manager's field set from the request, before admission and before
//! it converts to the stored version. So a set can name a field that will not be stored, such as an
//! empty `{}` or a replaced spelling. That would conflict with whoever next sets a field there.

use crate::{Kind, field_set::Children, location::Location};
use serde_json::{Map, Value, json};
use std::collections::BTreeSet;

/// The field manager of the entries that are added here.
const MANAGER: &str = "conversion-webhook";

const POINTER: &str = "/metadata/managedFields";

impl Kind {
    /// Corrects the managed fields of an object that is about to be stored.
    pub(super) fn correct_managed_fields(&self, object: &mut Value) {
        // The API server does not track an object without entries, and adding one would start that.
        // A kind with one version is never converted.
        let mut entries = match object.pointer_mut(POINTER) {
            Some(Value::Array(entries))
                if !entries.is_empty() && !self.versions.edges.is_empty() =>
            {
                std::mem::take(entries)
            }
            _ => return,
        };
        if let Ok(mut stored) = self.convert(object, &self.versions.stored().name) {
            // The API server stores neither of these when it is empty.
            for map in ["metadata.labels", "metadata.annotations"].map(Location::parse) {
                if map
                    .get(&stored)
                    .is_some_and(|map| map.is_null() || *map == json!({}))
                {
                    map.set(&mut stored, None);
                }
            }
            self.correct_entries(&mut entries, &stored);
        }
        object["metadata"]["managedFields"] = entries.into();
    }

    fn correct_entries(&self, entries: &mut Vec<Value>, stored: &Value) {
        entries.retain(|entry| entry["manager"] != MANAGER);

        // Each entry names its fields as they are at the version that its manager used.
        for version in &self.versions.all {
            let api_version = self.api_version(version);
            if let Ok(view) = self.convert(stored, &version.name) {
                entries.retain_mut(|entry| {
                    entry["apiVersion"] != api_version || prune_entry(entry, &view)
                });
            }
        }

        // The API server sorts an apply without a time first. In any other position, the entry
        // would make the next write look like a change.
        if let Some(entry) = self.spelling_entry(stored) {
            entries.insert(0, entry);
        }
        // Likewise, an update without a time comes right after the applies.
        let applies = entries
            .iter()
            .take_while(|entry| entry["operation"] == "Apply")
            .count();
        let name_entries = self.name_entries(&entries[..applies]);
        entries.splice(applies..applies, name_entries);
    }

    /// An entry that manages the object's name, at each version where somebody applies metadata.
    ///
    /// When such a manager changes version, server-side apply can prune the metadata down to null
    /// at a third version, and then fails on that. The name never changes, so it never conflicts.
    fn name_entries(&self, applies: &[Value]) -> Vec<Value> {
        if self.versions.all.len() < 3 {
            return Vec::new();
        }
        let api_versions: BTreeSet<&str> = applies
            .iter()
            .filter(|entry| entry["fieldsV1"].get("f:metadata").is_some())
            .filter_map(|entry| entry["apiVersion"].as_str())
            .collect();
        let entry = |api_version: &str| {
            json!({
                "manager": MANAGER,
                "operation": "Update",
                "apiVersion": api_version,
                "fieldsType": "FieldsV1",
                "fieldsV1": {"f:metadata": {"f:name": {}}},
            })
        };
        api_versions.into_iter().map(entry).collect()
    }

    /// An entry that manages the spelling annotations, if the object has any.
    ///
    /// Server-side apply finds what to prune by converting only the fields that have a manager.
    /// Without its annotation, a field would come back from that under its other name, and so be
    /// pruned.
    fn spelling_entry(&self, stored: &Value) -> Option<Value> {
        let mut field_set = Map::new();
        for spelling in self.spellings() {
            if stored["metadata"]["annotations"][&spelling.annotation].is_string() {
                field_set.insert(format!("f:{}", spelling.annotation), json!({}));
            }
        }
        if field_set.is_empty() {
            return None;
        }
        Some(json!({
            "manager": MANAGER,
            "operation": "Apply",
            "apiVersion": self.api_version(self.versions.stored()),
            "fieldsType": "FieldsV1",
            "fieldsV1": {"f:metadata": {"f:annotations": field_set}},
        }))
    }
}

/// Removes from an entry the fields that `object` does not have. Returns whether any is left.
fn prune_entry(entry: &mut Value, object: &Value) -> bool {
    let Some(Value::Object(field_set)) = entry.get_mut("fieldsV1") else {
        return true;
    };
    // The request's status means nothing here, because the API server keeps the stored one.
    let mut fields = Children::of(object);
    field_set.retain(|key, children| key == "f:status" || prune_member(key, children, &mut fields));
    !field_set.is_empty()
}

/// Prunes one member of a [field set](crate::field_set), and returns whether it stays.
fn prune_member(key: &str, children: &mut Value, parent: &mut Children<'_>) -> bool {
    let Some(children) = children.as_object_mut() else {
        return true;
    };
    let Some((_, field)) = parent.find(key) else {
        // Conversion drops only fields. A list item may just be waiting for its key's default.
        return !key.starts_with("f:");
    };

    let has_field_itself = children.is_empty() || children.contains_key(".");
    let mut below = Children::of(field);
    children.retain(|key, grandchildren| prune_member(key, grandchildren, &mut below));
    // The API server writes a lone `.` as `{}`.
    if children.len() == 1 {
        children.remove(".");
    }
    has_field_itself || !children.is_empty()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_field_set_keeps_only_the_fields_that_the_object_has() {
        let object = json!({"a": {"b": 1, "c": {"d": null}}});
        for (mut children, expected) in [
            (json!({}), Some(json!({}))),
            (json!({"k:{}": {}}), Some(json!({"k:{}": {}}))),
            (json!({".": {}, "f:x": {}}), Some(json!({}))),
            (json!({"f:b": {"f:x": {}}}), None),
            (
                json!({".": {}, "f:c": {"f:d": {}}}),
                Some(json!({".": {}, "f:c": {"f:d": {}}})),
            ),
            (
                json!({"f:b": {}, "f:c": {"f:x": {}}}),
                Some(json!({"f:b": {}})),
            ),
        ] {
            assert!(!prune_member(
                "f:x",
                &mut children.clone(),
                &mut Children::of(&object)
            ));
            let stays = prune_member("f:a", &mut children, &mut Children::of(&object));
            assert_eq!(stays.then_some(children), expected);
        }
    }
}
