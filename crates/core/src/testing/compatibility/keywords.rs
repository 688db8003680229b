//! Compares the keywords at one level of two schemas.

use super::json::{difference, items};
use crate::crd::unobserved_status;
use serde_json::Value;

const LOWER_BOUNDS: [&str; 4] = ["minimum", "minLength", "minItems", "minProperties"];
const UPPER_BOUNDS: [&str; 4] = ["maximum", "maxLength", "maxItems", "maxProperties"];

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

/// Describes what one level of the schema newly refuses, or gives another meaning.
pub(super) fn tightened_keywords(old: &Value, new: &Value) -> Vec<String> {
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
