//! Finds what a CRD no longer allows that an earlier release of it did.

mod json;
mod keywords;

use json::{difference, entries, items};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use keywords::tightened_keywords;
use serde_json::{Value, json};
use std::{collections::BTreeSet, fmt};

const PRESERVE_UNKNOWN: &str = "x-kubernetes-preserve-unknown-fields";
const INT_OR_STRING: &str = "x-kubernetes-int-or-string";

const STORED_VERSION_REMOVED: &str = "the version was removed, but objects are stored at it; \
    first make a release that stores another version, and still serves this one";
const SERVED_VERSION_REMOVED: &str = "the version was removed, or is no longer served; \
    move its clients to another version first, and then take it out of the baseline";
const STORED_TOO_SOON: &str = "the version is stored, but the baseline does not have it, \
    so writes fail while a manager of the baseline runs, and there is no way back to it; \
    first make a release that only serves this version";
const FIELD_REMOVED: &str = "the field was removed";
const UNNAMED_FIELDS_DROPPED: &str = "fields that the schema does not name are now dropped";

/// A change to a CRD that would break a client or a stored object. [`breaking_changes`] finds them.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct BreakingChange {
    /// The CRD's name, then the version and the field's path if it is about one.
    pub place: String,
    /// What changed.
    pub change: String,
}

impl BreakingChange {
    /// Whether the API server would stop serving data that objects may hold.
    pub fn drops_data(&self) -> bool {
        let changes = [
            STORED_VERSION_REMOVED,
            SERVED_VERSION_REMOVED,
            FIELD_REMOVED,
            UNNAMED_FIELDS_DROPPED,
        ];
        changes.contains(&self.change.as_str())
    }
}

impl fmt::Display for BreakingChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.place, self.change)
    }
}

/// Every way in which `current` accepts less than `baseline` did, or means something else by it.
///
/// That is a removed CRD, name, version, subresource or field; a changed type, default or merge
/// strategy; a newly required field; and a tighter bound or rule. It reads only the CRDs, so it
/// cannot see what a webhook refuses.
///
/// Each version is compared with the baseline's of the same name. Adding a version is no break, and
/// neither is storing another one, provided that the baseline has it already.
pub fn breaking_changes<'a>(
    baseline: &[CustomResourceDefinition],
    current: impl IntoIterator<Item = &'a CustomResourceDefinition>,
) -> Vec<BreakingChange> {
    let current: Vec<_> = current.into_iter().collect();
    let mut changes = Changes::default();
    for old in baseline {
        let name = old.metadata.name.as_deref().unwrap_or_default();
        let new = current
            .iter()
            .find(|new| new.metadata.name == old.metadata.name);
        match new {
            Some(new) => changes.compare_crds(name, &json!(old), &json!(new)),
            None => changes.add(name, "the CRD was removed"),
        }
    }
    changes.0
}

/// Collects breaking changes while it walks two CRDs side by side, as JSON.
#[derive(Default)]
struct Changes(Vec<BreakingChange>);

impl Changes {
    fn add(&mut self, place: &str, change: impl Into<String>) {
        self.0.push(BreakingChange {
            place: place.trim_end().to_owned(),
            change: change.into(),
        });
    }

    fn compare_crds(&mut self, name: &str, old_crd: &Value, new_crd: &Value) {
        self.compare_names(name, &old_crd["spec"], &new_crd["spec"]);
        let place =
            |version: &Value| format!("{name} {}", version["name"].as_str().unwrap_or_default());

        for old in items(&old_crd["spec"]["versions"]) {
            let was_served = old["served"] == true;
            match find_version(new_crd, &old["name"]) {
                None if may_hold_objects(old_crd, old) => {
                    self.add(&place(old), STORED_VERSION_REMOVED)
                }
                Some(new) if new["served"] == true || !was_served => {
                    self.compare_versions(&place(old), old, new)
                }
                _ if was_served => self.add(&place(old), SERVED_VERSION_REMOVED),
                _ => {}
            }
        }

        for new in items(&new_crd["spec"]["versions"]) {
            if new["storage"] == true && find_version(old_crd, &new["name"]).is_none() {
                self.add(&place(new), STORED_TOO_SOON);
            }
        }
    }

    fn compare_names(&mut self, place: &str, old: &Value, new: &Value) {
        for ((what, old), (_, new)) in fixed_names(old).into_iter().zip(fixed_names(new)) {
            if old != new {
                self.add(place, format!("the {what} changed from {old} to {new}"));
            }
        }
        for list in ["shortNames", "categories"] {
            for name in difference(&old["names"][list], &new["names"][list]) {
                self.add(place, format!("{name} left {list}"));
            }
        }
    }

    fn compare_versions(&mut self, place: &str, old: &Value, new: &Value) {
        for (name, settings) in entries(&old["subresources"]) {
            let kept = &new["subresources"][name];
            if kept.is_null() || entries(settings).any(|(key, path)| kept[key] != *path) {
                let change = format!("the {name} subresource was removed or changed");
                self.add(place, change);
            }
        }
        for field in difference(&old["selectableFields"], &new["selectableFields"]) {
            let change = format!("{} is no longer selectable", field["jsonPath"]);
            self.add(place, change);
        }

        let old_schema = &old["schema"]["openAPIV3Schema"];
        let new_schema = &new["schema"]["openAPIV3Schema"];
        // Once the status is a subresource, the API server ignores it in a write of the object.
        if old_schema["properties"]["status"].is_object()
            && old["subresources"]["status"].is_null()
            && new["subresources"]["status"].is_object()
        {
            self.add(place, "the status became a subresource");
        }
        self.compare_schemas(&format!("{place} "), old_schema, new_schema);
    }

    fn compare_schemas(&mut self, place: &str, old: &Value, new: &Value) {
        let old_type = type_of(old);
        let new_type = type_of(new);
        let is_widened = match new_type {
            "any" => true,
            "integer or string" => old_type == "integer" || old_type == "string",
            _ => false,
        };
        if old_type != new_type && !is_widened {
            let change = format!("the type changed from {old_type} to {new_type}");
            self.add(place, change);
            return;
        }

        for change in tightened_keywords(old, new) {
            self.add(place, change);
        }
        self.compare_fields(place, old, new);
        if old["items"].is_object() && new["items"].is_object() {
            self.compare_schemas(&format!("{place}[]"), &old["items"], &new["items"]);
        }
    }

    fn compare_fields(&mut self, place: &str, old: &Value, new: &Value) {
        let names: BTreeSet<&String> = entries(&old["properties"])
            .chain(entries(&new["properties"]))
            .map(|(name, _)| name)
            .collect();
        for name in names {
            let place = format!("{place}.{name}");
            match (field_schema(old, name), field_schema(new, name)) {
                (Some(old), Some(new)) => self.compare_schemas(&place, &old, &new),
                (Some(_), None) => self.add(&place, FIELD_REMOVED),
                (None, _) => {}
            }
        }

        match (unnamed_field_schema(old), unnamed_field_schema(new)) {
            (Some(old), Some(new)) if old != new => {
                self.compare_schemas(&format!("{place}.*"), &old, &new);
            }
            (Some(_), None) => self.add(place, UNNAMED_FIELDS_DROPPED),
            _ => {}
        }
    }
}

fn find_version<'a>(crd: &'a Value, name: &Value) -> Option<&'a Value> {
    let mut versions = items(&crd["spec"]["versions"]).iter();
    versions.find(|version| version["name"] == *name)
}

/// A baseline that was read from a cluster also lists the versions that were stored earlier.
fn may_hold_objects(crd: &Value, version: &Value) -> bool {
    version["storage"] == true || items(&crd["status"]["storedVersions"]).contains(&version["name"])
}

/// The scope and the names that must never change, with the API server's defaults filled in.
fn fixed_names(spec: &Value) -> [(&'static str, Value); 4] {
    let names = &spec["names"];
    let kind = names["kind"].as_str().unwrap_or_default();
    let default_singular = kind.to_lowercase();
    let default_list = format!("{kind}List");
    let singular = names["singular"].as_str().unwrap_or(&default_singular);
    let list = names["listKind"].as_str().unwrap_or(&default_list);
    [
        ("scope", spec["scope"].clone()),
        ("kind", kind.into()),
        ("singular", singular.into()),
        ("list's kind", list.into()),
    ]
}

/// The schema that applies to this field of an object, or `None` if the field would be pruned.
fn field_schema(object: &Value, name: &str) -> Option<Value> {
    match object["properties"].get(name) {
        Some(schema) => Some(schema.clone()),
        None => unnamed_field_schema(object),
    }
}

/// The schema that applies to the fields that `properties` does not name, if those are kept.
fn unnamed_field_schema(object: &Value) -> Option<Value> {
    let additional = &object["additionalProperties"];
    if additional.is_object() {
        Some(additional.clone())
    } else if *additional == true || object[PRESERVE_UNKNOWN] == true {
        Some(json!({PRESERVE_UNKNOWN: true, "nullable": true}))
    } else {
        None
    }
}

fn type_of(schema: &Value) -> &str {
    match schema["type"].as_str() {
        Some(name) => name,
        None if schema[INT_OR_STRING] == true => "integer or string",
        None => "any",
    }
}
