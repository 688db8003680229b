//! Makes a list atomic if the old server accepts items that a merged list cannot have.

use super::keywords::schema_at;
use crate::Subject;
use serde_json::Value;
use slipway_apply::json::{items, remove_field, text};
use slipway_core::Location;
use std::collections::BTreeSet;

const LIST_TYPE: &str = "x-kubernetes-list-type";
const MAP_KEYS: &str = "x-kubernetes-list-map-keys";

/// Returns the lists that it changed.
pub(super) fn relax(subject: &mut Subject, accepted: &[&Value]) -> Vec<Location> {
    let mut relaxed = Vec::new();
    for pattern in subject.patterns() {
        let Some(schema) = schema_at(&mut subject.schema, &pattern) else {
            continue;
        };
        if !["map", "set"].contains(&text(&schema[LIST_TYPE])) {
            continue;
        }
        let mut lists = accepted.iter().flat_map(|object| pattern.find_in(object));
        if !lists.all(|(_, list)| fits(schema, items(list))) {
            schema[LIST_TYPE] = "atomic".into();
            remove_field(schema, MAP_KEYS);
            // Only its keys were required.
            remove_field(&mut schema["items"], "required");
            relaxed.push(pattern);
        }
    }
    relaxed
}

/// Whether each item has its keys, and no two have the same.
fn fits(schema: &Value, list: &[Value]) -> bool {
    let keys = items(&schema[MAP_KEYS]);
    let mut seen = BTreeSet::new();
    list.iter().all(|item| {
        let value_of = |key: &Value| match &item[text(key)] {
            Value::Null => &schema["items"]["properties"][text(key)]["default"],
            value => value,
        };
        let identity: Vec<&Value> = match keys {
            [] => vec![item],
            keys => keys.iter().map(value_of).collect(),
        };
        !identity.contains(&&Value::Null) && seen.insert(serde_json::json!(identity).to_string())
    })
}
