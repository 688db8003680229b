//! Makes a CRD for each kind that an OpenAPI document describes.

use super::{
    routes::Route,
    structural::{self, SchemaError},
};
use crate::{
    error::{Error, OpenApiError},
    object::{fields, items, text},
};
use kube::core::{ApiResource, GroupVersionKind, Version};
use serde_json::{Map, Value, json};
use std::collections::BTreeSet;

const GVK_EXTENSION: &str = "x-kubernetes-group-version-kind";
const BEHAVIOUR_NOTE: &str = "the server's own defaults, validation and finalizers are code, and \
    are in no OpenAPI document";

/// The result of [`generate_crds`]: CRDs for a group, and what they leave out.
///
/// Show the notes to whoever will use the CRDs, since those accept more than the old server did.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct GeneratedCrds {
    /// One for each kind that can be listed.
    pub crds: Vec<Value>,
    /// One line for each thing that the old server does and the CRDs do not.
    pub notes: Vec<String>,
}

/// Why a resource gets no CRD.
#[derive(Debug, thiserror::Error)]
enum KindError {
    #[error("it cannot be listed")]
    NotListable,
    #[error("no definition describes it")]
    NoDefinition,
    #[error(transparent)]
    Schema(#[from] SchemaError),
}

/// Makes a structural CRD for each kind of `group` in an OpenAPI document of version 2 or 3.
///
/// `discovery` is the group version's `APIResourceList`, or null. It adds short names and
/// categories, and picks the version. Without it, the version with the highest priority is used.
///
/// ```no_run
/// use serde_json::Value;
/// use slipway_migrate::{Destination, generate_crds};
///
/// let document: Value = serde_json::from_slice(&std::fs::read("swagger.json")?)?;
/// let generated = generate_crds(&document, "example.com", &Value::Null)?;
/// for note in &generated.notes {
///     eprintln!("not expressed: {note}");
/// }
/// let destination = Destination::crds(generated.crds)?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn generate_crds(
    document: &Value,
    group: &str,
    discovery: &Value,
) -> Result<GeneratedCrds, Error> {
    let mut routes = Route::all_of(document, group);
    let versions: BTreeSet<&str> = routes.iter().map(|route| route.version).collect();
    let Some(version) = pick_version(&versions, group, discovery) else {
        let group = group.to_owned();
        return Err(OpenApiError::NoPaths { group }.into());
    };
    routes.retain(|route| route.version == version);

    let mut notes = BTreeSet::new();
    for other in versions {
        if other != version {
            notes.insert(format!(
                "the version {other} is left out, since it would need a conversion webhook"
            ));
        }
    }

    let mut crds = Vec::new();
    let plurals: BTreeSet<&str> = routes.iter().map(|route| route.plural).collect();
    for plural in plurals {
        let builder = CrdBuilder {
            document,
            group,
            version,
            plural,
            routes: routes
                .iter()
                .filter(|route| route.plural == plural)
                .collect(),
            discovered: items(&discovery["resources"])
                .iter()
                .find(|entry| entry["name"] == plural)
                .unwrap_or(&Value::Null),
        };
        match builder.build(&mut notes) {
            Ok(crd) => crds.push(crd),
            Err(error) => {
                notes.insert(format!("{plural} is left out: {error}"));
            }
        }
    }

    let mut notes: Vec<String> = notes.into_iter().collect();
    if crds.is_empty() {
        let group = group.to_owned();
        return Err(OpenApiError::NoUsableKind { group, notes }.into());
    }
    notes.push(BEHAVIOUR_NOTE.to_owned());
    Ok(GeneratedCrds { crds, notes })
}

/// The version that discovery is for, or else the one with the highest priority.
fn pick_version<'a>(
    versions: &BTreeSet<&'a str>,
    group: &str,
    discovery: &Value,
) -> Option<&'a str> {
    if let Some(served) = text(&discovery["groupVersion"]).strip_prefix(&format!("{group}/"))
        && let Some(version) = versions.get(served)
    {
        return Some(version);
    }
    versions
        .iter()
        .copied()
        .max_by_key(|version| Version::parse(version).priority())
}

/// All that is known of one resource.
struct CrdBuilder<'a> {
    document: &'a Value,
    group: &'a str,
    version: &'a str,
    plural: &'a str,
    routes: Vec<&'a Route<'a>>,
    /// Its entry in discovery, or null.
    discovered: &'a Value,
}

impl<'a> CrdBuilder<'a> {
    fn build(&self, notes: &mut BTreeSet<String>) -> Result<Value, KindError> {
        if !self.routes.iter().any(|route| route.is_list()) {
            return Err(KindError::NotListable);
        }
        let (kind, definition) = self
            .definition_by_extension()
            .or_else(|| self.definition_by_name())
            .ok_or(KindError::NoDefinition)?;
        let schema = structural::root(self.document, kind, definition, notes)?;
        let subresources = self.subresources(kind, &schema, notes);

        let is_namespaced = self.routes.iter().any(|route| route.is_namespaced);
        let scope = if is_namespaced {
            "Namespaced"
        } else {
            "Cluster"
        };
        Ok(json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": self.metadata(),
            "spec": {
                "group": self.group,
                "names": self.names(kind),
                "scope": scope,
                "versions": [{
                    "name": self.version,
                    "served": true,
                    "storage": true,
                    "schema": {"openAPIV3Schema": schema},
                    "subresources": subresources,
                }],
            },
        }))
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

    fn subresources(
        &self,
        kind: &str,
        schema: &Value,
        notes: &mut BTreeSet<String>,
    ) -> Map<String, Value> {
        let can_scale = ["spec", "status"]
            .iter()
            .all(|part| schema["properties"][part]["properties"]["replicas"]["type"] == "integer");

        let mut subresources = Map::new();
        for name in self.routes.iter().filter_map(|route| route.subresource()) {
            let settings = match name {
                "status" => json!({}),
                "scale" if can_scale => json!({
                    "specReplicasPath": ".spec.replicas",
                    "statusReplicasPath": ".status.replicas",
                }),
                _ => {
                    notes.insert(format!("{kind}: the subresource {name} is left out"));
                    continue;
                }
            };
            subresources.insert(name.to_owned(), settings);
        }
        subresources
    }

    fn names(&self, kind: &str) -> Value {
        let mut names = json!({
            "kind": kind,
            "listKind": format!("{kind}List"),
            "plural": self.plural,
            "singular": kind.to_lowercase(),
        });
        for field in ["shortNames", "categories"] {
            if self.discovered[field].is_array() {
                names[field] = self.discovered[field].clone();
            }
        }
        names
    }

    fn metadata(&self) -> Value {
        let mut metadata = json!({"name": format!("{}.{}", self.plural, self.group)});

        // The API server refuses a CRD in one of Kubernetes' own domains without this annotation.
        let is_protected = ["k8s.io", "kubernetes.io"]
            .iter()
            .any(|domain| self.group == *domain || self.group.ends_with(&format!(".{domain}")));
        if is_protected {
            metadata["annotations"] = json!({
                "api-approved.kubernetes.io": "unapproved, moved from an aggregated server",
            });
        }
        metadata
    }
}

/// The named schemas of a document of version 2 or 3.
fn definitions(document: &Value) -> impl Iterator<Item = (&String, &Value)> {
    fields(&document["definitions"]).chain(fields(&document["components"]["schemas"]))
}
