//! Objects and their managed fields as flat paths, such as `spec.routes[a].backend`, so that the
//! two can be compared.

use super::objects::text;
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};

/// Every value within `object`, by its path. A list is entered only if its items have names.
pub fn values_by_path(object: &Value) -> BTreeMap<String, &Value> {
    let mut values = BTreeMap::new();
    add_values(object, "", &mut values);
    values
}

/// The paths that an entry of `managedFields` manages.
pub fn managed_paths(entry: &Value) -> BTreeSet<String> {
    let mut paths = BTreeSet::new();
    add_managed_paths(&entry["fieldsV1"], "", &mut paths);
    paths
}

fn add_values<'a>(value: &'a Value, path: &str, values: &mut BTreeMap<String, &'a Value>) {
    values.insert(path.to_owned(), value);
    match value {
        Value::Object(fields) => {
            for (name, field) in fields {
                add_values(field, &field_path(path, name), values);
            }
        }
        Value::Array(items) => {
            for item in items.iter().filter(|item| item["name"].is_string()) {
                add_values(item, &item_path(path, item), values);
            }
        }
        _ => {}
    }
}

fn add_managed_paths(field_set: &Value, path: &str, paths: &mut BTreeSet<String>) {
    let members = field_set.as_object().unwrap();
    if members.is_empty() || members.contains_key(".") {
        paths.insert(path.to_owned());
    }
    for (member, children) in members {
        if let Some(name) = member.strip_prefix("f:") {
            add_managed_paths(children, &field_path(path, name), paths);
        } else if let Some(key) = member.strip_prefix("k:") {
            let key = serde_json::from_str(key).unwrap();
            add_managed_paths(children, &item_path(path, &key), paths);
        }
    }
}

fn field_path(parent: &str, name: &str) -> String {
    if parent.is_empty() {
        name.to_owned()
    } else {
        format!("{parent}.{name}")
    }
}

fn item_path(list: &str, item: &Value) -> String {
    format!("{list}[{}]", text(&item["name"]))
}
