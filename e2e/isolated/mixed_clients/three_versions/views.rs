//! What each version must show. An edit spreads to the other versions, and all else stays as it is.

use super::fields::{Field, Version, View};
use std::collections::BTreeSet;

#[derive(Clone, Default, PartialEq)]
pub struct Views([View; 3]);

impl Views {
    pub fn at(&self, version: Version) -> &View {
        &self.0[version as usize]
    }

    /// Whether the version has the field, if only as a null. That is how v1 shows an address whose
    /// parts it cannot join.
    pub fn is_present(&self, field: Field, version: Version) -> bool {
        self.at(version).contains_key(&field) || (field == Field::Address && self.join_fails())
    }

    /// Whether there is a host that v1 cannot show.
    pub fn join_fails(&self) -> bool {
        self.at(Version::V2).contains_key(&Field::Host)
            && !self.at(Version::V1).contains_key(&Field::Address)
    }

    /// The views after a client of `version` has made the object show `view`.
    pub fn written(&self, version: Version, view: View) -> Self {
        let mut next = self.clone();
        next.0[version as usize] = view;
        let hops = match version {
            Version::V1 => [(Version::V1, Version::V2), (Version::V2, Version::V3)],
            Version::V2 => [(Version::V2, Version::V1), (Version::V2, Version::V3)],
            Version::V3 => [(Version::V3, Version::V2), (Version::V2, Version::V1)],
        };
        for (from, to) in hops {
            let edited = differing_fields(self.at(from), next.at(from));
            for field in Field::all() {
                if field.place(to).is_some() && edited.iter().any(|edit| edit.overlaps(field)) {
                    let value = field.read_from(next.at(from), from, to);
                    let target = &mut next.0[to as usize];
                    match value {
                        Some(value) => target.insert(field, value),
                        None => target.remove(&field),
                    };
                }
            }
        }
        for view in &mut next.0 {
            remove_fields_of_missing_routes(view);
        }
        next
    }

    /// Whether the other versions show something that this one's fields do not imply.
    pub fn needs_kept_values(&self, version: Version) -> bool {
        Self::default().written(version, self.at(version).clone()) != *self
    }
}

/// The fields that were added, changed or removed.
pub fn differing_fields(before: &View, after: &View) -> BTreeSet<Field> {
    let fields = before.keys().chain(after.keys()).copied();
    fields
        .filter(|field| before.get(field) != after.get(field))
        .collect()
}

fn remove_fields_of_missing_routes(view: &mut View) {
    let present: BTreeSet<Field> = view.keys().copied().collect();
    view.retain(|field, _| {
        field
            .route()
            .is_none_or(|route| present.contains(&Field::Route(route)))
    });
}
