//! Reads a group's versions and resources from the paths of an OpenAPI document.

use crate::object::fields;
use serde_json::Value;

/// One path of the document.
pub(super) struct Route<'a> {
    pub(super) version: &'a str,
    pub(super) is_namespaced: bool,
    pub(super) plural: &'a str,
    /// The segments after the plural, such as `{name}` and `status`.
    rest: Vec<&'a str>,
    /// The path's operations, by HTTP method.
    pub(super) operations: &'a Value,
}

impl<'a> Route<'a> {
    /// The group's routes, without the deprecated ones under `/watch/`.
    pub(super) fn all_of(document: &'a Value, group: &str) -> Vec<Self> {
        let prefix = format!("/apis/{group}/");
        fields(&document["paths"])
            .filter_map(|(path, operations)| Self::parse(path.strip_prefix(&prefix)?, operations))
            .collect()
    }

    /// `path` is what follows the group.
    fn parse(path: &'a str, operations: &'a Value) -> Option<Self> {
        let segments: Vec<&str> = path.split_terminator('/').collect();
        let (version, segments) = segments.split_first()?;
        if segments.first() == Some(&"watch") {
            return None;
        }

        let is_namespaced = matches!(segments, ["namespaces", "{namespace}", _, ..]);
        let segments = if is_namespaced {
            &segments[2..]
        } else {
            segments
        };
        let (plural, rest) = segments.split_first()?;
        Some(Self {
            version,
            is_namespaced,
            plural,
            rest: rest.to_vec(),
            operations,
        })
    }

    pub(super) fn is_list(&self) -> bool {
        self.rest.is_empty() && self.operations["get"].is_object()
    }

    pub(super) fn subresource(&self) -> Option<&'a str> {
        self.rest.get(1).copied()
    }
}
