//! Removes the fields that a server-side apply gave up, where the API server cannot.
//!
//! To find what to remove, the API server converts the object to each manager's version and looks
//! at which fields are present there. A string that joins several fields is present as long as one
//! of them is. So a manager of anything at all at the string's version would keep every part of it
//! from being removed. The same goes for an annotation that holds a field of several list items.

use super::request::Request;
use crate::{
    Kind, conversion::Converter, location::Location, managed_fields::entries, versions::Version,
    views::Views,
};
use serde_json::Value;
use std::collections::BTreeSet;

impl Kind {
    /// Whether [`Self::mutate`] needs the stored object's `managedFields`, and the request's
    /// [field manager](Request::by_field_manager).
    pub fn finishes_applies(&self) -> bool {
        // What a whole-object function reads is only a guess, which must not remove data.
        self.versions.converters().any(Converter::merges_fields)
            && !self.versions.converters().any(Converter::is_whole)
    }

    /// `object` is the request's, at `version`.
    pub(super) fn finish_apply(&self, version: &Version, request: Request<'_>, object: &mut Value) {
        let Some(manager) = request.field_manager else {
            return;
        };
        let Some(before) = request
            .stored
            .and_then(|stored| applied_by(manager, stored))
        else {
            return;
        };
        let is_unchanged = applied_by(manager, object).is_some_and(|now| {
            now["apiVersion"] == before["apiVersion"] && now["fieldsV1"] == before["fieldsV1"]
        });
        if is_unchanged || !self.finishes_applies() {
            return;
        }

        // A manager that changes version can give up a part that only one of the two can name.
        let earlier = self
            .version_of(before)
            .filter(|earlier| earlier.index != version.index);
        for seen_at in earlier.into_iter().chain([version]) {
            let views = Views::new(self, object);
            let given_up = self.given_up(before, object, &views, seen_at);
            if given_up.is_empty() {
                continue;
            }

            let mut pruned = views.at(seen_at).clone();
            // Later list items go first, so that the indices of the others stay right.
            for location in given_up.iter().rev() {
                location.set(&mut pruned, None);
            }
            if let Ok(pruned) = self.convert(&pruned, &version.name) {
                *object = pruned;
            }
        }
    }

    /// The merged fields that the entry `before` had, and of which nobody manages any part.
    fn given_up(
        &self,
        before: &Value,
        object: &Value,
        views: &Views<'_>,
        version: &Version,
    ) -> BTreeSet<Location> {
        let managed: BTreeSet<Location> = entries(object)
            .iter()
            .flat_map(|entry| self.managed_at(entry, views, version))
            .collect();
        let is_managed = |location: &Location| {
            // What lies below a location sorts right after it.
            let next = managed.range(location..).next();
            next.is_some_and(|next| next.below(location).is_some())
        };
        let is_merged = |location: &Location| {
            let others = self.versions.all.iter();
            let mut images = others.flat_map(|other| views.translate(location, version, other));
            images.any(|image| image.is_whole())
        };

        let mut had = self.managed_at(before, views, version);
        had.retain(|location| !is_managed(location) && is_merged(location));
        had
    }
}

/// The entry of what this manager applied to the object itself.
fn applied_by<'a>(manager: &str, object: &'a Value) -> Option<&'a Value> {
    entries(object).iter().find(|entry| {
        let subresource = entry["subresource"].as_str().unwrap_or_default();
        entry["manager"] == manager && entry["operation"] == "Apply" && subresource.is_empty()
    })
}
