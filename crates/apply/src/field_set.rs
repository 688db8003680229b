//! Operations on field sets, which are the `fieldsV1` of an entry in `managedFields`.
//!
//! A field set is a tree of JSON objects. The key `f:NAME` stands for a field, `k:KEYS` for the
//! list item that has those keys, and `v:VALUE` for the list item that has that value. A node is
//! itself in the set if it is empty, or if it has the key `.` beside its children.

use crate::json::items;
use serde_json::{Map, Value, json};

/// The part of an object's field set that is about one field. Null if there is none.
pub(crate) fn of_field<'a>(set: &'a Value, name: &str) -> &'a Value {
    &set[format!("f:{name}")]
}

/// The part of a list's field set that is about one item. Null if there is none.
pub(crate) fn of_item<'a>(set: &'a Value, item: &Value) -> &'a Value {
    if let Value::Object(children) = set {
        for (key, child) in children {
            if key_matches_item(key, item) {
                return child;
            }
        }
    }
    &Value::Null
}

/// Whether the set has the node that it describes, and not only fields below that node.
pub(crate) fn contains_self(set: &Value) -> bool {
    is_leaf(set) || !set["."].is_null()
}

/// The part of `value` that is in the set.
pub(crate) fn extract(set: &Value, value: &Value) -> Value {
    if is_leaf(set) {
        return value.clone();
    }
    match value {
        Value::Object(fields) => {
            let mut extracted = Map::new();
            for (name, field) in fields {
                let child = of_field(set, name);
                if !child.is_null() {
                    extracted.insert(name.clone(), extract(child, field));
                }
            }
            extracted.into()
        }
        Value::Array(items) => {
            let mut extracted = Vec::new();
            for item in items {
                let child = of_item(set, item);
                if !child.is_null() {
                    extracted.push(extract(child, item));
                }
            }
            extracted.into()
        }
        _ => value.clone(),
    }
}

/// Removes from the set the fields that `manifest` has, and returns them as a set of their own.
pub(crate) fn split_off(set: &mut Value, manifest: &Value) -> Value {
    let mut taken = json!({});
    let Value::Object(children) = set else {
        return taken;
    };
    children.retain(|key, child| {
        let part = match key.split_once(':') {
            Some(("f", name)) => manifest.get(name),
            Some(("k" | "v", _)) => items(manifest)
                .iter()
                .find(|item| key_matches_item(key, item)),
            _ => Some(manifest),
        };
        let Some(part) = part else {
            return true;
        };
        taken[key] = split_off(child, part);
        !is_leaf(child)
    });
    taken
}

/// Adds the fields of `other` to the set.
pub(crate) fn extend(set: &mut Value, other: &Value) {
    let Value::Object(children) = set else {
        return;
    };
    let Value::Object(others) = other else {
        return;
    };
    // If one side is a leaf and the other has children, only `.` can keep the node in the set.
    if children.is_empty() != others.is_empty() {
        children.insert(".".to_owned(), json!({}));
    }
    for (key, other_child) in others {
        let child = children.entry(key).or_insert_with(|| other_child.clone());
        extend(child, other_child);
    }
}

fn is_leaf(set: &Value) -> bool {
    set.as_object().is_some_and(Map::is_empty)
}

fn key_matches_item(key: &str, item: &Value) -> bool {
    let Some((prefix, json)) = key.split_once(':') else {
        return false;
    };
    match (prefix, serde_json::from_str(json)) {
        ("v", Ok(value)) => *item == value,
        // An item may omit a key that has a default, such as a port's protocol.
        ("k", Ok(Value::Object(keys))) => keys
            .iter()
            .all(|(name, value)| item.get(name).is_none_or(|field| field == value)),
        _ => false,
    }
}
