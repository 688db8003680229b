//! Puts back the fields that an apply removed, though another manager has them. That happens in two
//! ways.
//!
//! - The applier gives up a list item that nobody else manages at its version. The API server
//!   removes all of the item there, and another version brings it back with fewer fields.
//! - Some version cannot show a joined value, but can show the parts that stay. The API server then
//!   removes the annotation that held the whole.

use crate::{
    Kind, field_set,
    location::{Location, Segment},
    managed_fields::{entries, is_same_manager},
    versions::Version,
    views::Views,
};
use serde_json::Value;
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
        // What the applier set itself may have replaced another manager's field, by force.
        let applied = self.locations_at(now, &views, version);

        let stored_views = Views::new(self, stored);
        let stored_view = stored_views.at(version);
        let had = self.managed_at(before, &stored_views, version);
        let others = || entries(stored).iter().filter(|entry| *entry != before);
        let is_hidden_somewhere = |field: &Location| {
            self.versions.all.iter().any(|other| {
                let mut images = stored_views.translate(field, version, other).into_iter();
                images.any(|image| {
                    let value = image.without_all().get(stored_views.at(other));
                    image.includes_all() && value.is_none_or(Value::is_null)
                })
            })
        };

        let mut restored = views.at(version).clone();
        for entry in others() {
            let managed = self.managed_at(entry, &stored_views, version);
            if managed.len() == self.managed_at(entry, &views, version).len() {
                continue;
            }
            for field in managed {
                let (found, missing) =
                    field_set::find_again(&field, stored_view, &restored, &version.schema);
                let place = Location([found.0.as_slice(), missing].concat());
                let is_in_released_item =
                    || released.iter().any(|item| found.below(item).is_some());
                if let Some(value) = field.get(stored_view).filter(|value| !value.is_object())
                    && !missing.is_empty()
                    && missing.iter().all(|segment| segment.name().is_some())
                    && (is_in_released_item()
                        || (had.contains(&field) && is_hidden_somewhere(&field)))
                    && !applied
                        .iter()
                        .any(|own| own.includes_all() && own.overlaps(&place))
                {
                    place.insert(&mut restored, value.clone());
                }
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
