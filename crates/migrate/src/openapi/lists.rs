//! Decides which lists server-side apply merges item by item.
//!
//! A CRD enforces its list types, which an aggregated server need not do. So a list is a set or a
//! map only if that leaves the stored objects valid.

use super::field_path::{FieldPath, is_scalar};
use crate::object::{Key, items, text};
use serde_json::{Value, json};
use std::collections::BTreeSet;

pub(super) const LIST_TYPE: &str = "x-kubernetes-list-type";
const MAP_KEYS: &str = "x-kubernetes-list-map-keys";

/// Why a list that the old server merges is atomic in the CRD.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(super) enum Obstacle {
    #[error("its items are not scalars, and it names no key")]
    NoKey,
    #[error("its key {0} is not a scalar field of its items")]
    KeyNotScalar(String),
    #[error("its key {0} is optional and has no default, which a CRD does not allow")]
    OptionalKey(String),
    #[error("{object} has an item without the key {key}")]
    MissingKey { object: String, key: String },
    #[error("{object} has an item twice")]
    Duplicate { object: String },
    #[error("the stored objects were not checked for missing and repeated keys")]
    Unchecked,
}

#[derive(Debug)]
struct MapKey {
    name: String,
    /// A key without one is required.
    default: Option<Value>,
}

/// A list that the old server merges. It is a set if it has no keys, and otherwise a map.
#[derive(Debug)]
pub(super) struct MergedList {
    pub(super) path: FieldPath,
    keys: Vec<MapKey>,
    /// Whether the document itself promises that every item has its keys, and that they are unique.
    /// A patch merge key promises neither.
    is_promised: bool,
    /// What the first stored object that does not fit is like.
    violation: Option<Obstacle>,
}

impl MergedList {
    /// Reads how a list is merged. Returns `None` if it is atomic.
    ///
    /// `list` and `item` are from the document, and `structural_item` is what the CRD has.
    pub(super) fn read(
        path: &FieldPath,
        list: &Value,
        item: &Value,
        structural_item: &Value,
    ) -> Result<Option<Self>, Obstacle> {
        let strategy = text(&list["x-kubernetes-patch-strategy"]);
        let is_patch_merged = strategy.split(',').any(|part| part == "merge");
        let names: Vec<&str> = match text(&list[LIST_TYPE]) {
            "set" => Vec::new(),
            "map" => items(&list[MAP_KEYS]).iter().map(text).collect(),
            "" if is_patch_merged => Vec::from_iter(list["x-kubernetes-patch-merge-key"].as_str()),
            _ => return Ok(None),
        };
        if names.is_empty() && !is_scalar(structural_item) {
            return Err(Obstacle::NoKey);
        }

        let mut is_promised = list[LIST_TYPE].is_string();
        let mut keys = Vec::new();
        for name in &names {
            if !is_scalar(&structural_item["properties"][name]) {
                return Err(Obstacle::KeyNotScalar((*name).to_owned()));
            }
            let is_required = items(&item["required"]).iter().any(|field| field == name);
            let default = item["properties"][name].get("default");
            let default = default.filter(|value| !is_required && !value.is_null());
            if !is_required && default.is_none() {
                // An item without its only key could never be merged, so that one may be required.
                if names.len() > 1 {
                    return Err(Obstacle::OptionalKey((*name).to_owned()));
                }
                is_promised = false;
            }
            keys.push(MapKey {
                name: (*name).to_owned(),
                default: default.cloned(),
            });
        }
        Ok(Some(Self {
            path: path.clone(),
            keys,
            is_promised,
            violation: None,
        }))
    }

    /// Remembers it if a CRD with this list type would refuse or change the stored object.
    pub(super) fn check(&mut self, object: &Value) {
        if self.violation.is_none() {
            self.violation = self.violation_in(object);
        }
    }

    fn violation_in(&self, stored: &Value) -> Option<Obstacle> {
        for list in self.path.values_in(stored) {
            let mut seen = BTreeSet::new();
            for item in items(list) {
                if let Some(key) = self.keys.iter().find(|key| item[&key.name].is_null()) {
                    return Some(Obstacle::MissingKey {
                        object: Key::of(stored).to_string(),
                        key: key.name.clone(),
                    });
                }
                if !seen.insert(self.identity(item)) {
                    let object = Key::of(stored).to_string();
                    return Some(Obstacle::Duplicate { object });
                }
            }
        }
        None
    }

    fn identity(&self, item: &Value) -> Vec<String> {
        if self.keys.is_empty() {
            return vec![item.to_string()];
        }
        let values = self.keys.iter().map(|key| item[&key.name].to_string());
        values.collect()
    }

    /// Gives the list its type in the kind's schema. `is_checked` says whether every stored object
    /// has been through [`check`](Self::check).
    pub(super) fn declare(&self, root: &mut Value, is_checked: bool) -> Result<(), Obstacle> {
        if let Some(violation) = &self.violation {
            return Err(violation.clone());
        }
        if !is_checked && !self.is_promised {
            return Err(Obstacle::Unchecked);
        }
        let Some(list) = self.path.schema_in(root) else {
            return Ok(());
        };
        if self.keys.is_empty() {
            list[LIST_TYPE] = json!("set");
            return Ok(());
        }

        list[LIST_TYPE] = json!("map");
        list[MAP_KEYS] = self.keys.iter().map(|key| key.name.as_str()).collect();
        // The API server demands that a key is never null, and is required or has a default.
        let mut required = Vec::new();
        for key in &self.keys {
            let field = &mut list["items"]["properties"][&key.name];
            if let Some(keywords) = field.as_object_mut() {
                keywords.remove("nullable");
            }
            match &key.default {
                Some(default) => field["default"] = default.clone(),
                None => required.push(&key.name),
            }
        }
        if !required.is_empty() {
            list["items"]["required"] = json!(required);
        }
        Ok(())
    }
}

/// The note for a list that has to be atomic.
pub(super) fn atomic_note(kind: &str, path: &FieldPath, obstacle: &Obstacle) -> String {
    format!("{kind}{path} is replaced whole by server-side apply: {obstacle}")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The schema of `ports` after `stored` has been checked, or without a check.
    fn declared(list: &Value, stored: Option<Value>) -> Result<Value, Obstacle> {
        let properties = json!({
            "port": {"type": "integer"},
            "name": {"type": "string"},
            "protocol": {"type": "string", "default": "TCP"},
            "peer": {"type": "object"},
        });
        let item = json!({"required": ["port"], "properties": properties});
        let mut structural = json!({"type": "object", "properties": properties});
        structural["properties"]["protocol"] = json!({"type": "string"});

        let path = FieldPath::default().field("ports");
        let mut root = json!({"properties": {"ports": {"items": structural}}});
        if let Some(mut merged) = MergedList::read(&path, list, &item, &structural)? {
            if let Some(ports) = &stored {
                merged.check(&json!({"kind": "K", "metadata": {"name": "a"}, "ports": ports}));
            }
            merged.declare(&mut root, stored.is_some())?;
        }
        Ok(root["properties"]["ports"].take())
    }

    fn map(keys: &[&str]) -> Value {
        json!({LIST_TYPE: "map", MAP_KEYS: keys})
    }

    fn patch_merged(key: &str) -> Value {
        json!({
            "x-kubernetes-patch-strategy": "merge,retainKeys",
            "x-kubernetes-patch-merge-key": key,
        })
    }

    #[test]
    fn each_key_is_required_or_has_its_default() {
        let list = declared(&map(&["port", "protocol"]), None).unwrap();
        assert_eq!(list[MAP_KEYS], json!(["port", "protocol"]));
        assert_eq!(list["items"]["required"], json!(["port"]));
        assert_eq!(list["items"]["properties"]["protocol"]["default"], "TCP");

        let stored = json!([{"name": "a"}, {"name": "b"}]);
        let list = declared(&patch_merged("name"), Some(stored)).unwrap();
        assert_eq!(list[LIST_TYPE], "map");
        assert_eq!(list["items"]["required"], json!(["name"]));
    }

    #[test]
    fn a_declared_list_type_outranks_a_patch_merge_key() {
        let mut list = patch_merged("port");
        list[LIST_TYPE] = json!("atomic");
        assert!(declared(&list, Some(json!([]))).unwrap()[MAP_KEYS].is_null());
    }

    #[test]
    fn a_list_stays_atomic_if_objects_might_not_fit() {
        let twice = json!([{"port": 53, "name": "a"}, {"port": 53, "name": "b"}]);
        let cases = [
            (patch_merged("port"), Some(twice.clone()), "an item twice"),
            (map(&["port"]), Some(twice), "K a has an item twice"),
            (map(&["name"]), Some(json!([{}])), "without the key name"),
            (patch_merged("port"), None, "were not checked"),
            (map(&["name"]), None, "were not checked"),
            (map(&["port", "name"]), None, "name is optional"),
            (map(&["peer"]), None, "peer is not a scalar"),
            (map(&["absent"]), None, "absent is not a scalar"),
            (json!({LIST_TYPE: "set"}), None, "names no key"),
        ];
        for (list, stored, reason) in cases {
            let obstacle = declared(&list, stored).unwrap_err().to_string();
            assert!(obstacle.contains(reason), "{list}: {obstacle}");
        }
    }
}
