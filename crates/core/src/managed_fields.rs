//! Converts `metadata.managedFields` to another version.

use crate::{
    ConversionError, Kind, field_set, location::Location, versions::Version, views::Views,
};
use serde_json::{Value, json};
use std::collections::BTreeSet;

impl Kind {
    /// The object's `managedFields`, with each entry at the version `to`.
    ///
    /// The API server leaves an entry at the version that its manager used, and server-side apply
    /// fails once that version is gone. Writing these entries back first keeps who manages what.
    ///
    /// Whoever manages a part of a computed value manages all that is computed from it. A manager's
    /// entries for several versions become one. An entry at a version that the kind does not have
    /// stays as it is.
    pub fn convert_managed_fields(
        &self,
        object: &Value,
        to: &str,
    ) -> Result<Vec<Value>, ConversionError> {
        let to = self.version(to)?;
        let api_version = object["apiVersion"].as_str();
        self.version(api_version.ok_or(ConversionError::NoApiVersion)?)?;
        let views = Views::new(self, object);

        let mut converted: Vec<Value> = Vec::new();
        for entry in entries(object) {
            let mut entry = entry.clone();
            if self
                .version_of(&entry)
                .is_some_and(|version| version.index != to.index)
            {
                let members = self.managed_at(&entry, &views, to);
                entry["fieldsV1"] = field_set::write(&members, views.at(to), &to.schema);
                entry["apiVersion"] = json!(self.api_version(to));
            }

            match converted
                .iter_mut()
                .find(|other| is_same_manager(other, &entry))
            {
                Some(earlier) => {
                    let mut members = self.managed_at(earlier, &views, to);
                    members.extend(self.managed_at(&entry, &views, to));
                    earlier["fieldsV1"] = field_set::write(&members, views.at(to), &to.schema);
                }
                None => converted.push(entry),
            }
        }
        converted.retain(|entry| entry["fieldsV1"].is_object() && entry["fieldsV1"] != json!({}));
        Ok(converted)
    }

    /// The fields of an entry, as the object has them at the version `to`.
    pub(crate) fn managed_at(
        &self,
        entry: &Value,
        views: &Views<'_>,
        to: &Version,
    ) -> BTreeSet<Location> {
        field_set::members(
            &self.locations_at(entry, views, to),
            views.at(to),
            &to.schema,
        )
    }

    /// Where the version `to` has the fields of an entry, whether or not they are set there.
    pub(crate) fn locations_at(
        &self,
        entry: &Value,
        views: &Views<'_>,
        to: &Version,
    ) -> Vec<Location> {
        let Some(from) = self.version_of(entry) else {
            return Vec::new();
        };
        field_set::read(&entry["fieldsV1"], views.at(from), &from.schema)
            .iter()
            .flat_map(|location| views.translate(location, from, to))
            .collect()
    }

    /// The version that an object or an entry of its `managedFields` names, if the kind has it.
    pub(crate) fn version_of(&self, value: &Value) -> Option<&Version> {
        self.version(value["apiVersion"].as_str()?).ok()
    }
}

pub(crate) fn entries(object: &Value) -> &[Value] {
    let entries = object["metadata"]["managedFields"].as_array();
    entries.map_or(&[], Vec::as_slice)
}

pub(crate) fn is_same_manager(one: &Value, other: &Value) -> bool {
    ["manager", "operation", "subresource", "apiVersion"]
        .iter()
        .all(|key| one[key] == other[key])
}
