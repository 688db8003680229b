//! Finds what a CRD no longer allows that an earlier release of it did.

use crate::crd::unobserved_status;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use serde_json::{Value, json};
use std::{collections::BTreeSet, fmt};

const LOWER_BOUNDS: [&str; 4] = ["minimum", "minLength", "minItems", "minProperties"];
const UPPER_BOUNDS: [&str; 4] = ["maximum", "maxLength", "maxItems", "maxProperties"];
const PRESERVE_UNKNOWN: &str = "x-kubernetes-preserve-unknown-fields";
const INT_OR_STRING: &str = "x-kubernetes-int-or-string";

/// Keywords that may be removed, but not added or changed. There is no telling whether a changed
/// one is looser.
const CONSTRAINTS: [&str; 7] = [
    "pattern",
    "format",
    "multipleOf",
    "allOf",
    "anyOf",
    "oneOf",
    "not",
];

/// Keywords that change what a stored object or an apply means, so they must stay as they are.
const SEMANTICS: [&str; 4] = [
    "default",
    "x-kubernetes-list-type",
    "x-kubernetes-list-map-keys",
    "x-kubernetes-map-type",
];

const VERSION_REMOVED: &str = "the version was removed, or is no longer served";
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
        [VERSION_REMOVED, FIELD_REMOVED, UNNAMED_FIELDS_DROPPED].contains(&self.change.as_str())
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
            Some(new) => changes.compare_crds(name, &json!(old.spec), &json!(new.spec)),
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

    /// Compares the specs of two CRDs.
    fn compare_crds(&mut self, name: &str, old: &Value, new: &Value) {
        self.compare_names(name, old, new);

        for old in items(&old["versions"]) {
            let place = format!("{name} {}", old["name"].as_str().unwrap_or_default());
            let new = items(&new["versions"]).iter().find(|new| {
                new["name"] == old["name"] && (new["served"] == true || old["served"] == false)
            });
            match new {
                Some(new) => self.compare_versions(&place, old, new),
                None => self.add(&place, VERSION_REMOVED),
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

/// Describes what one level of the schema newly refuses, or gives another meaning.
fn tightened_keywords(old: &Value, new: &Value) -> Vec<String> {
    let mut changes = Vec::new();
    for name in difference(&new["required"], &old["required"]) {
        changes.push(format!("{name} is newly required"));
    }

    for key in tightened_bounds(old, new) {
        changes.push(describe_change(key, old, new));
    }
    for key in CONSTRAINTS {
        let is_wider_integer = key == "format" && old[key] == "int32" && new[key] == "int64";
        if !new[key].is_null() && new[key] != old[key] && !is_wider_integer {
            changes.push(describe_change(key, old, new));
        }
    }
    for key in SEMANTICS {
        if effective_value(old, key) != effective_value(new, key) {
            changes.push(describe_change(key, old, new));
        }
    }

    if old["nullable"] == true && new["nullable"] != true {
        changes.push("null is no longer allowed".to_owned());
    }
    let lost_a_value = !difference(&old["enum"], &new["enum"]).is_empty();
    if new["enum"].is_array() && (old["enum"].is_null() || lost_a_value) {
        changes.push(describe_change("enum", old, new));
    }
    for rule in difference(&cel_rules(new), &cel_rules(old)) {
        changes.push(format!("the rule {rule} is new"));
    }
    changes
}

/// The keywords of the bounds that let fewer values through.
fn tightened_bounds(old: &Value, new: &Value) -> Vec<&'static str> {
    let mut keys = Vec::new();
    for key in LOWER_BOUNDS {
        // Lengths and counts cannot be negative, so for them a bound of 0 is the same as none.
        let unbounded = if key == "minimum" {
            f64::NEG_INFINITY
        } else {
            0.0
        };
        if new[key].as_f64().unwrap_or(unbounded) > old[key].as_f64().unwrap_or(unbounded) {
            keys.push(key);
        }
    }
    for key in UPPER_BOUNDS {
        let unbounded = f64::INFINITY;
        if new[key].as_f64().unwrap_or(unbounded) < old[key].as_f64().unwrap_or(unbounded) {
            keys.push(key);
        }
    }
    for (flag, bound) in [
        ("exclusiveMinimum", "minimum"),
        ("exclusiveMaximum", "maximum"),
    ] {
        if new[flag] == true && old[flag] != true && old[bound] == new[bound] {
            keys.push(flag);
        }
    }
    keys
}

/// A keyword's value, or `None` if it says only what its absence would.
fn effective_value<'a>(schema: &'a Value, key: &str) -> Option<&'a Value> {
    let value = schema.get(key)?;
    let is_implied = match key {
        "x-kubernetes-list-type" => value == "atomic",
        "x-kubernetes-map-type" => value == "granular",
        // A missing status has always meant that no controller has seen the object.
        "default" => *value == unobserved_status(),
        _ => false,
    };
    (!is_implied).then_some(value)
}

fn describe_change(key: &str, old: &Value, new: &Value) -> String {
    format!("{key} changed from {} to {}", old[key], new[key])
}

/// The expressions of a schema's CEL rules, as a list.
fn cel_rules(schema: &Value) -> Value {
    items(&schema["x-kubernetes-validations"])
        .iter()
        .map(|validation| validation["rule"].clone())
        .collect()
}

fn type_of(schema: &Value) -> &str {
    match schema["type"].as_str() {
        Some(name) => name,
        None if schema[INT_OR_STRING] == true => "integer or string",
        None => "any",
    }
}

/// The items of a list. Anything else has none.
fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// The entries of an object. Anything else has none.
fn entries(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

/// The items of `list` that `other` does not have.
fn difference<'a>(list: &'a Value, other: &Value) -> Vec<&'a Value> {
    items(list)
        .iter()
        .filter(|item| !items(other).contains(item))
        .collect()
}
