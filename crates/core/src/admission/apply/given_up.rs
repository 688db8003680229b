//! Removes the parts of a computed value that an apply gave up.
//!
//! A string that joins several fields is present as long as one of them is. So a manager of
//! anything at all at the string's version keeps the API server from removing any part of it. The
//! same goes for an annotation that holds a field of several list items.

use crate::{Kind, location::Location, managed_fields::entries, versions::Version, views::Views};
use serde_json::Value;
use std::collections::BTreeSet;

impl Kind {
    /// `before` is the applier's entry in the stored object. `object` is at `version`.
    pub(super) fn remove_given_up(&self, version: &Version, before: &Value, object: &mut Value) {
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
            images.any(|image| image.includes_all())
        };

        let mut had = self.managed_at(before, views, version);
        had.retain(|location| !is_managed(location) && is_merged(location));
        had
    }
}
