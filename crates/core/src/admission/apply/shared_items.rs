//! Puts back the fields of a list item that an apply removed, though another manager has them.
//!
//! If the applier gives up an item that nobody else manages at its version, the API server removes
//! all of the item there. A manager at another version then brings it back with its own fields
//! alone. That loses a field which a third manager has set in the item.

use crate::{
    Kind, field_set,
    location::{Location, Segment},
    managed_fields::{entries, is_same_manager},
    versions::Version,
    views::Views,
};
use serde_json::{Value, json};
use std::collections::BTreeSet;

impl Kind {
    /// `before` and `now` are the applier's entries in `stored` and in `object`.
    pub(super) fn restore_shared_fields(
        &self,
        before: &Value,
        now: &Value,
        stored: &Value,
        object: &mut Value,
    ) {
        let Some((version, sent)) = self.version_of(before).zip(self.version_of(object)) else {
            return;
        };
        let views = Views::new(self, object);
        let released = self.released_items(before, now, &views, version);
        if released.is_empty() {
            return;
        }
        // What the applier set itself may have replaced another manager's field, by force.
        let applied = self.locations_at(now, &views, version);

        let stored_views = Views::new(self, stored);
        let stored_view = stored_views.at(version);
        let others = || entries(stored).iter().filter(|entry| *entry != before);
        let mut restored = views.at(version).clone();
        for field in others().flat_map(|entry| self.managed_at(entry, &stored_views, version)) {
            let (found, missing) =
                field_set::find_again(&field, stored_view, &restored, &version.schema);
            let place = Location([found.0.as_slice(), missing].concat());
            if let Some(value) = field.get(stored_view).filter(|value| !value.is_object())
                && !missing.is_empty()
                && missing.iter().all(|segment| segment.name().is_some())
                && released.iter().any(|item| found.below(item).is_some())
                && !applied
                    .iter()
                    .any(|own| own.is_whole() && own.overlaps(&place))
            {
                insert(&mut restored, found, missing, value.clone());
            }
        }

        if restored != *views.at(version)
            && let Ok(mut restored) = self.convert(&restored, &sent.name)
        {
            let mut managed_fields = entries(object).to_vec();
            let restored_views = Views::new(self, &restored);
            for entry in others() {
                self.restore_entry(entry, &views, &restored_views, &mut managed_fields);
            }
            restored["metadata"]["managedFields"] = managed_fields.into();
            *object = restored;
        }
    }

    /// The list items that are still there, though the applier no longer has them at `version`.
    fn released_items(
        &self,
        before: &Value,
        now: &Value,
        views: &Views<'_>,
        version: &Version,
    ) -> BTreeSet<Location> {
        let mut items = self.managed_at(before, views, version);
        items.retain(|item| matches!(item.0.last(), Some(Segment::Index(_))));
        if now["apiVersion"] == before["apiVersion"] {
            items = &items - &self.managed_at(now, views, version);
        }
        items
    }

    /// Gives a manager back those fields of its `stored_entry` that only `restored` has.
    fn restore_entry(
        &self,
        stored_entry: &Value,
        pruned: &Views<'_>,
        restored: &Views<'_>,
        entries: &mut Vec<Value>,
    ) {
        let Some(version) = self.version_of(stored_entry) else {
            return;
        };
        let mut members = &self.managed_at(stored_entry, restored, version)
            - &self.managed_at(stored_entry, pruned, version);
        if members.is_empty() {
            return;
        }

        let mut entry = stored_entry.clone();
        if let Some(index) = entries
            .iter()
            .position(|other| is_same_manager(other, &entry))
        {
            members.extend(self.managed_at(&entries.remove(index), restored, version));
        }
        entry["fieldsV1"] = field_set::write(&members, restored.at(version), &version.schema);
        entries.push(entry);
    }
}

/// Sets a field below `parent`, and creates the objects on the way.
fn insert(object: &mut Value, mut parent: Location, path: &[Segment], value: Value) {
    for segment in path {
        if !parent.get(object).is_some_and(Value::is_object) {
            parent.set(object, Some(json!({})));
        }
        parent.0.push(segment.clone());
    }
    parent.set(object, Some(value));
}
