//! Reads what an OpenAPI document and discovery say of one kind at one version.

use super::{
    routes::Route,
    structural::{self, Schema, SchemaError},
};
use crate::object::{fields, items, text};
use kube::core::{ApiResource, GroupVersionKind};
use serde_json::Value;
use slipway_apply::Resource;
use std::collections::BTreeSet;

const GVK_EXTENSION: &str = "x-kubernetes-group-version-kind";

/// Why a resource gets no CRD.
#[derive(Debug, thiserror::Error)]
pub(super) enum KindError {
    #[error("it cannot be listed")]
    NotListable,
    #[error("it has no {0} verb, so the server computes it, and a CRD can only store objects")]
    Computed(&'static str),
    #[error("no definition describes it")]
    NoDefinition,
    #[error(transparent)]
    Schema(#[from] SchemaError),
}

/// One kind at one version.
pub(super) struct KindVersion {
    pub(super) resource: Resource,
    pub(super) is_namespaced: bool,
    pub(super) schema: Schema,
    /// The definition's `x-kubernetes-print-columns`, or empty.
    pub(super) print_columns: String,
    /// Its entry in discovery, or null.
    pub(super) discovered: Value,
}

/// One version of a group.
pub(super) struct GroupVersion<'a> {
    document: &'a Value,
    group: &'a str,
    pub(super) version: &'a str,
    routes: Vec<Route<'a>>,
    /// Its `APIResourceList`, or null.
    discovery: &'a Value,
}

impl<'a> GroupVersion<'a> {
    /// Returns `None` if the document has no paths for this version.
    pub(super) fn new(
        document: &'a Value,
        group: &'a str,
        version: &'a str,
        discovery: &'a Value,
    ) -> Option<Self> {
        let mut routes = Route::all_of(document, group);
        routes.retain(|route| route.version == version);
        (!routes.is_empty()).then_some(Self {
            document,
            group,
            version,
            routes,
            discovery,
        })
    }

    /// The resources in discovery, which lists what is really served, or else those of the document.
    pub(super) fn plurals(&self) -> BTreeSet<&'a str> {
        let mut plurals: BTreeSet<&str> = self.discovered_names().collect();
        if plurals.is_empty() {
            plurals.extend(self.routes.iter().map(|route| route.plural));
        }
        plurals.retain(|plural| !plural.contains('/'));
        plurals
    }

    fn discovered_names(&self) -> impl Iterator<Item = &'a str> {
        let entries = items(&self.discovery["resources"]);
        entries.iter().map(|entry| text(&entry["name"]))
    }

    pub(super) fn kind(&self, plural: &str) -> Result<KindVersion, KindError> {
        let mut routes: Vec<&Route> = self.routes.iter().collect();
        routes.retain(|route| route.plural == plural);
        let reader = KindReader {
            document: self.document,
            group: self.group,
            version: self.version,
            plural,
            routes,
            discovered: items(&self.discovery["resources"])
                .iter()
                .find(|entry| entry["name"] == plural)
                .unwrap_or(&Value::Null),
        };
        let shows_watches = self.routes.iter().any(|route| route.is_watch);
        reader.check_verbs(shows_watches)?;

        let (kind, definition) = reader
            .definition_by_extension()
            .or_else(|| reader.definition_by_name())
            .ok_or(KindError::NoDefinition)?;
        let routes = reader.routes.iter();
        let discovered = self
            .discovered_names()
            .filter_map(|name| name.strip_prefix(plural)?.strip_prefix('/'));
        let subresources: BTreeSet<&str> = routes
            .filter_map(|route| route.subresource())
            .chain(discovered)
            .collect();
        let subresources = subresources.into_iter().map(str::to_owned).collect();

        Ok(KindVersion {
            resource: Resource::new(self.group, self.version, kind, plural)
                .with_subresources(subresources),
            is_namespaced: reader.discovered["namespaced"] == true
                || reader.routes.iter().any(|route| route.is_namespaced),
            schema: structural::root(self.document, kind, definition)?,
            print_columns: text(&definition["x-kubernetes-print-columns"]).to_owned(),
            discovered: reader.discovered.clone(),
        })
    }
}

/// All that is known of one resource.
struct KindReader<'a> {
    document: &'a Value,
    group: &'a str,
    version: &'a str,
    plural: &'a str,
    routes: Vec<&'a Route<'a>>,
    /// Its entry in discovery, or null.
    discovered: &'a Value,
}

impl<'a> KindReader<'a> {
    /// Fails unless the server stores this kind. Discovery knows best. A document proves that a
    /// verb is missing only if it would have shown it.
    fn check_verbs(&self, shows_watches: bool) -> Result<(), KindError> {
        let verbs = items(&self.discovered["verbs"]);
        let has_verb = |verb: &str, by_document: bool| match verbs {
            [] => by_document,
            verbs => verbs.iter().any(|listed| listed == verb),
        };
        let has_route = |test: fn(&Route<'a>) -> bool| self.routes.iter().any(|route| test(route));

        if !has_verb("list", has_route(Route::is_list)) {
            return Err(KindError::NotListable);
        }
        let shows_creates = has_route(Route::is_generated);
        if !has_verb("create", !shows_creates || has_route(Route::is_create)) {
            return Err(KindError::Computed("create"));
        }
        if !has_verb("watch", !shows_watches || has_route(|route| route.is_watch)) {
            return Err(KindError::Computed("watch"));
        }
        Ok(())
    }

    /// The kind and the definition whose `x-kubernetes-group-version-kind` names this resource.
    fn definition_by_extension(&self) -> Option<(&'a str, &'a Value)> {
        for (_, definition) in definitions(self.document) {
            for gvk in items(&definition[GVK_EXTENSION]) {
                let kind = text(&gvk["kind"]);
                if gvk["group"] == self.group
                    && gvk["version"] == self.version
                    && self.has_kind(kind)
                {
                    return Some((kind, definition));
                }
            }
        }
        None
    }

    /// An old document has no such extension, but its definitions' names end in `VERSION.KIND`.
    fn definition_by_name(&self) -> Option<(&'a str, &'a Value)> {
        let separator = format!("{}.", self.version);
        for (name, definition) in definitions(self.document) {
            if let Some((_, kind)) = name.rsplit_once(&separator)
                && self.has_kind(kind)
            {
                return Some((kind, definition));
            }
        }
        None
    }

    /// Whether this resource's objects are of that kind. If nothing declares their kind, it goes by
    /// the plural.
    fn has_kind(&self, kind: &str) -> bool {
        match self.declared_kind() {
            Some(declared) => declared == kind,
            None => {
                ApiResource::from_gvk(&GroupVersionKind::gvk("", "", kind)).plural == self.plural
            }
        }
    }

    /// The kind according to the resource's operations, or else to discovery.
    fn declared_kind(&self) -> Option<&'a str> {
        self.routes
            .iter()
            .filter(|route| route.subresource().is_none())
            .flat_map(|route| fields(route.operations))
            .find_map(|(_, operation)| operation[GVK_EXTENSION]["kind"].as_str())
            .or(self.discovered["kind"].as_str())
    }
}

/// The named schemas of a document of version 2 or 3.
fn definitions(document: &Value) -> impl Iterator<Item = (&String, &Value)> {
    fields(&document["definitions"]).chain(fields(&document["components"]["schemas"]))
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn only_a_kind_that_the_server_stores_is_read() {
        let operation = json!({"x-kubernetes-action": "any"});
        let document = json!({
            "paths": {
                "/apis/g/v1/trees": {"get": operation, "post": operation},
                "/apis/g/v1/watch/trees": {"get": operation},
                "/apis/g/v1/views": {"get": operation},
                "/apis/g/v1/quotes": {"get": operation, "post": operation},
                "/apis/g/v1/reviews": {"post": operation},
            },
            "definitions": {"g.v1.Tree": {"type": "object"}},
        });
        let outcome = |plural, discovery: &Value| {
            let version = GroupVersion::new(&document, "g", "v1", discovery).unwrap();
            match version.kind(plural) {
                Ok(kind) => kind.resource.kind.clone(),
                Err(error) => error.to_string(),
            }
        };
        let read_only = json!({"resources": [{"name": "trees", "verbs": ["list", "watch"]}]});
        for (plural, discovery, expected) in [
            ("trees", &Value::Null, "Tree"),
            ("trees", &read_only, "it has no create verb"),
            ("views", &Value::Null, "it has no create verb"),
            ("quotes", &Value::Null, "it has no watch verb"),
            ("reviews", &Value::Null, "it cannot be listed"),
        ] {
            let outcome = outcome(plural, discovery);
            assert!(outcome.starts_with(expected), "{plural}: {outcome}");
        }
    }
}
