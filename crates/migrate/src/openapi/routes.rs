//! Reads a group's versions and resources from the paths of an OpenAPI document.

use crate::object::fields;
use serde_json::Value;

/// One path of the document.
pub(super) struct Route<'a> {
    pub(super) version: &'a str,
    /// Whether it is one of the deprecated paths under `/watch/`.
    pub(super) is_watch: bool,
    pub(super) is_namespaced: bool,
    pub(super) plural: &'a str,
    /// The segments after the plural, such as `{name}` and `status`.
    rest: Vec<&'a str>,
    /// The path's operations, by HTTP method.
    pub(super) operations: &'a Value,
}

impl<'a> Route<'a> {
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
        let is_watch = segments.first() == Some(&"watch");
        let segments = if is_watch { &segments[1..] } else { segments };

        let is_namespaced = matches!(segments, ["namespaces", "{namespace}", _, ..]);
        let segments = if is_namespaced {
            &segments[2..]
        } else {
            segments
        };
        let (plural, rest) = segments.split_first()?;
        Some(Self {
            version,
            is_watch,
            is_namespaced,
            plural,
            rest: rest.to_vec(),
            operations,
        })
    }

    pub(super) fn is_list(&self) -> bool {
        !self.is_watch && self.rest.is_empty() && self.operations["get"].is_object()
    }

    pub(super) fn is_create(&self) -> bool {
        self.rest.is_empty() && self.operations["post"].is_object()
    }

    /// Whether Kubernetes' own library wrote it. Such a document leaves out no operation.
    pub(super) fn is_generated(&self) -> bool {
        fields(self.operations).any(|(_, operation)| operation["x-kubernetes-action"].is_string())
    }

    pub(super) fn subresource(&self) -> Option<&'a str> {
        self.rest.get(1).copied()
    }
}
