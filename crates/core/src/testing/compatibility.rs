//! Finds what a CRD no longer allows that an earlier release of it did.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use serde_json::{Value, json};
use std::fmt;

const LOWER_BOUNDS: [&str; 4] = ["minimum", "minLength", "minItems", "minProperties"];
const UPPER_BOUNDS: [&str; 4] = ["maximum", "maxLength", "maxItems", "maxProperties"];
const PRESERVES: &str = "x-kubernetes-preserve-unknown-fields";
const INT_OR_STRING: &str = "x-kubernetes-int-or-string";
/// One of these may be dropped. Whether a new one is looser cannot be told.
const CONSTRAINTS: [&str; 7] = [
    "pattern",
    "format",
    "multipleOf",
    "allOf",
    "anyOf",
    "oneOf",
    "not",
];
/// These change what a stored object or an apply means, so they must stay as they are.
const MEANINGS: [&str; 4] = [
    "default",
    "x-kubernetes-list-type",
    "x-kubernetes-list-map-keys",
    "x-kubernetes-map-type",
];

const VERSION_REMOVED: &str = "the version was removed, or is no longer served";
const FIELD_REMOVED: &str = "the field was removed";
const UNNAMED_FIELDS_DROPPED: &str = "fields that the schema does not name are now dropped";

/// A change that would break a client or a stored object.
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

/// Every way in which `current` takes less than `baseline` did, or means something else by it.
///
/// That is a removed CRD, name, version, subresource or field, a changed type, default or merge strategy, a newly
/// required field, and a tighter bound or rule. It reads schemas only: what a webhook refuses is beyond it.
pub fn breaking_changes<'a>(
    baseline: &[CustomResourceDefinition],
    current: impl IntoIterator<Item = &'a CustomResourceDefinition>,
) -> Vec<BreakingChange> {
    let current = Vec::from_iter(current);
    let mut found = Found::default();
    for old in baseline {
        let name = old.metadata.name.as_deref().unwrap_or_default();
        match current
            .iter()
            .find(|new| new.metadata.name == old.metadata.name)
        {
            Some(new) => found.compare_crds(name, &json!(old.spec), &json!(new.spec)),
            None => found.note(name, "the CRD was removed"),
        }
    }
    found.0
}

#[derive(Default)]
struct Found(Vec<BreakingChange>);

impl Found {
    fn note(&mut self, place: &str, change: impl Into<String>) {
        self.0.push(BreakingChange {
            place: place.trim_end().to_owned(),
            change: change.into(),
        });
    }

    fn compare_crds(&mut self, name: &str, old: &Value, new: &Value) {
        let names = |spec: &Value| {
            let name = |key: &str| spec["names"][key].as_str().map(str::to_owned);
            let kind = name("kind").unwrap_or_default();
            let singular = name("singular").unwrap_or(kind.to_lowercase());
            let list = name("listKind").unwrap_or(format!("{kind}List"));
            [
                spec["scope"].clone(),
                kind.into(),
                singular.into(),
                list.into(),
            ]
        };
        for ((what, old), new) in ["scope", "kind", "singular", "list's kind"]
            .into_iter()
            .zip(names(old))
            .zip(names(new))
        {
            if old != new {
                self.note(name, format!("the {what} changed from {old} to {new}"));
            }
        }
        for list in ["shortNames", "categories"] {
            lacking(&old["names"][list], &new["names"][list])
                .for_each(|it| self.note(name, format!("{it} left {list}")));
        }
        for old in items(&old["versions"]) {
            let place = format!("{name} {}", old["name"].as_str().unwrap_or_default());
            let is_kept = |new: &&Value| {
                new["name"] == old["name"] && (new["served"] == true || old["served"] == false)
            };
            let Some(new) = items(&new["versions"]).iter().find(is_kept) else {
                self.note(&place, VERSION_REMOVED);
                continue;
            };
            for (subresource, settings) in old["subresources"].as_object().into_iter().flatten() {
                let kept = &new["subresources"][subresource];
                if kept.is_null()
                    || settings
                        .as_object()
                        .into_iter()
                        .flatten()
                        .any(|(key, path)| kept[key] != *path)
                {
                    self.note(
                        &place,
                        format!("the {subresource} subresource was removed or changed"),
                    );
                }
            }
            for field in lacking(&old["selectableFields"], &new["selectableFields"]) {
                self.note(
                    &place,
                    format!("{} is no longer selectable", field["jsonPath"]),
                );
            }
            // From then on, a write of the object would leave its status behind.
            let has_status = old["schema"]["openAPIV3Schema"]["properties"]["status"].is_object();
            if has_status
                && old["subresources"]["status"].is_null()
                && new["subresources"]["status"].is_object()
            {
                self.note(&place, "the status became a subresource");
            }
            self.compare(
                &format!("{place} "),
                &old["schema"]["openAPIV3Schema"],
                &new["schema"]["openAPIV3Schema"],
            );
        }
    }

    fn compare(&mut self, place: &str, old: &Value, new: &Value) {
        let is_widened = new["type"].is_null()
            && (new[INT_OR_STRING] != true || old["type"] == "integer" || old["type"] == "string");
        if type_of(old) != type_of(new) && !is_widened {
            return self.note(
                place,
                format!("the type changed from {} to {}", type_of(old), type_of(new)),
            );
        }
        tightenings(old, new)
            .into_iter()
            .for_each(|change| self.note(place, change));

        // What the schema says of a field that it does not name.
        let anything = json!({PRESERVES: true, "nullable": true});
        let unnamed = |schema: &'_ Value| match &schema["additionalProperties"] {
            entries @ Value::Object(_) => Some(entries.clone()),
            other => (*other == true || schema[PRESERVES] == true).then(|| anything.clone()),
        };
        let names = [old, new]
            .into_iter()
            .flat_map(|schema| schema["properties"].as_object())
            .flat_map(|all| all.keys());
        for name in std::collections::BTreeSet::from_iter(names) {
            let field = |schema: &Value| {
                schema["properties"]
                    .get(name)
                    .cloned()
                    .or_else(|| unnamed(schema))
            };
            match (field(old), field(new)) {
                (Some(old), Some(new)) => self.compare(&format!("{place}.{name}"), &old, &new),
                (Some(_), None) => self.note(&format!("{place}.{name}"), FIELD_REMOVED),
                (None, _) => {}
            }
        }
        match (unnamed(old), unnamed(new)) {
            (Some(old), Some(new)) if old != new => self.compare(&format!("{place}.*"), &old, &new),
            (Some(_), None) => self.note(place, UNNAMED_FIELDS_DROPPED),
            _ => {}
        }
        if old["items"].is_object() && new["items"].is_object() {
            self.compare(&format!("{place}[]"), &old["items"], &new["items"]);
        }
    }
}

/// What one level of the schema newly refuses.
fn tightenings(old: &Value, new: &Value) -> Vec<String> {
    let changed = |key: &str| format!("{key} changed from {} to {}", old[key], new[key]);
    let is_tighter = |key: &str, sign: f64| {
        let unbounded = if key == "minimum" || sign < 0.0 {
            f64::NEG_INFINITY
        } else {
            0.0
        };
        let [old, new] =
            [old, new].map(|schema| schema[key].as_f64().map_or(unbounded, |bound| bound * sign));
        new > old
    };
    let mut changes = Vec::from_iter(
        lacking(&new["required"], &old["required"]).map(|it| format!("{it} is newly required")),
    );
    changes.extend(
        LOWER_BOUNDS
            .into_iter()
            .filter(|key| is_tighter(key, 1.0))
            .map(changed),
    );
    changes.extend(
        UPPER_BOUNDS
            .into_iter()
            .filter(|key| is_tighter(key, -1.0))
            .map(changed),
    );
    for (flag, bound) in [
        ("exclusiveMinimum", "minimum"),
        ("exclusiveMaximum", "maximum"),
    ] {
        changes.extend(
            (new[flag] == true && old[flag] != true && old[bound] == new[bound])
                .then(|| changed(flag)),
        );
    }
    let is_wider_integer =
        |key: &str| key == "format" && old[key] == "int32" && new[key] == "int64";
    let is_new =
        |key: &&str| !new[*key].is_null() && new[*key] != old[*key] && !is_wider_integer(key);
    changes.extend(CONSTRAINTS.into_iter().filter(is_new).map(changed));
    let implied = [
        ("x-kubernetes-list-type", "atomic"),
        ("x-kubernetes-map-type", "granular"),
    ];
    let meaning = |schema: &Value, key| {
        let stated = schema
            .get(key)
            .filter(|value| !implied.contains(&(key, value.as_str().unwrap_or_default())));
        // This default says what a missing status always meant.
        stated
            .filter(|value| **value != crate::crd::unobserved_status())
            .cloned()
    };
    changes.extend(
        MEANINGS
            .into_iter()
            .filter(|key| meaning(new, *key) != meaning(old, *key))
            .map(changed),
    );
    changes.extend(
        (old["nullable"] == true && new["nullable"] != true)
            .then(|| "null is no longer allowed".to_owned()),
    );
    let is_narrower = new["enum"].is_array()
        && (old["enum"].is_null() || lacking(&old["enum"], &new["enum"]).next().is_some());
    changes.extend(is_narrower.then(|| changed("enum")));
    let rules = |schema: &Value| {
        Value::from_iter(
            items(&schema["x-kubernetes-validations"])
                .iter()
                .map(|it| it["rule"].clone()),
        )
    };
    changes.extend(lacking(&rules(new), &rules(old)).map(|rule| format!("the rule {rule} is new")));
    changes
}

fn type_of(schema: &Value) -> &str {
    schema["type"]
        .as_str()
        .unwrap_or(if schema[INT_OR_STRING] == true {
            "integer or string"
        } else {
            "any"
        })
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// The items of `list` that `other` does not have.
fn lacking<'a>(list: &'a Value, other: &'a Value) -> impl Iterator<Item = &'a Value> {
    items(list)
        .iter()
        .filter(|item| !items(other).contains(item))
}
