//! Turns a server's OpenAPI document into CRDs.

mod fetch;
mod structural;

use crate::{
    Error,
    object::{items, text},
};
use serde_json::{Map, Value, json};
use std::collections::BTreeSet;

const KINDS: &str = "x-kubernetes-group-version-kind";

/// CRDs for a group, and what they leave out.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct GeneratedCrds {
    /// One for each kind that can be listed.
    pub crds: Vec<Value>,
    /// What the document says that a CRD cannot, one item a line.
    pub notes: Vec<String>,
}

/// Makes a structural CRD for each kind of `group` in an OpenAPI document of version 2 or 3.
///
/// `discovery` is the group version's resource list, or null. It adds short names and categories, and picks the version.
pub fn generate_crds(
    document: &Value,
    group: &str,
    discovery: &Value,
) -> Result<GeneratedCrds, Error> {
    let routes = routes(document, group);
    let mut versions = BTreeSet::from_iter(routes.iter().map(|route| route.version));
    let served = text(&discovery["groupVersion"])
        .strip_prefix(&format!("{group}/"))
        .and_then(|it| versions.take(it));
    let version = served.or_else(|| {
        versions
            .extract_if(.., |_| true)
            .max_by_key(|it| kube::core::Version::parse(it).priority())
    });
    let version = version.ok_or_else(|| {
        Error::Unfit(format!(
            "the OpenAPI document has no paths under /apis/{group}/"
        ))
    })?;

    let mut crds = Vec::new();
    let mut notes = BTreeSet::new();
    let others = BTreeSet::from_iter(
        routes
            .iter()
            .map(|route| route.version)
            .filter(|it| *it != version),
    );
    notes.extend(others.iter().map(|it| {
        format!("the version {it} is left out, since it would need a conversion webhook")
    }));
    for plural in BTreeSet::from_iter(
        routes
            .iter()
            .filter(|it| it.version == version)
            .map(|it| it.plural),
    ) {
        let routes = Vec::from_iter(
            routes
                .iter()
                .filter(|it| it.version == version && it.plural == plural),
        );
        let entry = items(&discovery["resources"])
            .iter()
            .find(|it| it["name"] == plural)
            .unwrap_or(&Value::Null);
        match crd(document, group, &routes, entry, &mut notes) {
            Ok(crd) => crds.push(crd),
            Err(why) => notes.extend([format!("{plural} is left out: {why}")]),
        }
    }
    if crds.is_empty() {
        return Err(Error::Unfit(format!(
            "no kind of {group} can be a CRD: {}",
            Vec::from_iter(notes).join("; ")
        )));
    }
    let behaviour = "the server's own defaults, validation and finalizers are code, and are in no OpenAPI document";
    Ok(GeneratedCrds {
        crds,
        notes: notes.into_iter().chain([behaviour.to_owned()]).collect(),
    })
}

/// One path of the document.
struct Route<'a> {
    version: &'a str,
    is_namespaced: bool,
    plural: &'a str,
    /// What follows the plural, such as `{name}` and `status`.
    rest: Vec<&'a str>,
    operations: &'a Value,
}

fn routes<'a>(document: &'a Value, group: &str) -> Vec<Route<'a>> {
    let route = |(path, operations): (&'a String, &'a Value)| {
        let segments = Vec::from_iter(
            path.strip_prefix("/apis/")?
                .strip_prefix(group)?
                .strip_prefix('/')?
                .split_terminator('/'),
        );
        let (version, is_namespaced, plural, rest) = match segments[..] {
            [_, "watch", ..] => return None,
            [version, "namespaces", "{namespace}", plural, ref rest @ ..] => {
                (version, true, plural, rest)
            }
            [version, plural, ref rest @ ..] => (version, false, plural, rest),
            _ => return None,
        };
        Some(Route {
            version,
            is_namespaced,
            plural,
            rest: rest.to_vec(),
            operations,
        })
    };
    document["paths"]
        .as_object()
        .into_iter()
        .flatten()
        .filter_map(route)
        .collect()
}

fn definitions(document: &Value) -> impl Iterator<Item = (&String, &Value)> {
    [&document["definitions"], &document["components"]["schemas"]]
        .into_iter()
        .filter_map(Value::as_object)
        .flatten()
}

fn crd(
    document: &Value,
    group: &str,
    routes: &[&Route<'_>],
    discovered: &Value,
    notes: &mut BTreeSet<String>,
) -> Result<Value, String> {
    let listed = routes
        .iter()
        .find(|it| it.rest.is_empty() && it.operations["get"].is_object())
        .ok_or("it cannot be listed")?;
    let version = listed.version;
    let plural = listed.plural;
    let declared = routes
        .iter()
        .filter(|it| it.rest.len() < 2)
        .filter_map(|it| it.operations.as_object())
        .flat_map(Map::values);
    let declared = declared
        .filter_map(|it| it[KINDS]["kind"].as_str())
        .next()
        .or(discovered["kind"].as_str());
    // Without either, the definitions' own kinds are tried against the plural.
    let is_it = |kind: &str| {
        declared.map_or_else(|| plural_of(kind) == plural, |declared| declared == kind)
    };
    let kind_of = |schema: &Value| {
        let mut kinds = items(&schema[KINDS])
            .iter()
            .filter(|it| it["group"] == group && it["version"] == version);
        kinds
            .find(|it| is_it(text(&it["kind"])))
            .map(|it| text(&it["kind"]).to_owned())
    };
    let by_name = || {
        definitions(document).find_map(|(name, schema)| {
            Some((
                name.rsplit_once(&format!("{version}."))
                    .filter(|it| is_it(it.1))?
                    .1
                    .to_owned(),
                schema,
            ))
        })
    };
    let (kind, schema) = definitions(document)
        .find_map(|(_, it)| Some((kind_of(it)?, it)))
        .or_else(by_name)
        .ok_or("no definition describes it")?;

    let schema = structural::root(document, &kind, schema, notes)?;
    let mut subresources = Map::new();
    for subresource in routes.iter().filter_map(|route| route.rest.get(1).copied()) {
        let has_replicas =
            |part: &str| schema["properties"][part]["properties"]["replicas"]["type"] == "integer";
        match subresource {
            "status" => subresources.extend([("status".to_owned(), json!({}))]),
            "scale" if has_replicas("spec") && has_replicas("status") => {
                subresources.extend([(
                    "scale".to_owned(),
                    json!({"specReplicasPath": ".spec.replicas", "statusReplicasPath": ".status.replicas"}),
                )]);
            }
            other => notes.extend([format!("{kind}: the subresource {other} is left out")]),
        }
    }
    let mut names = json!({"kind": kind, "listKind": format!("{kind}List"), "plural": plural, "singular": kind.to_lowercase()});
    for field in ["shortNames", "categories"]
        .into_iter()
        .filter(|field| discovered[field].is_array())
    {
        names[field] = discovered[field].clone();
    }
    let mut metadata = json!({"name": format!("{plural}.{group}")});
    if ["k8s.io", "kubernetes.io"]
        .iter()
        .any(|it| group == *it || group.ends_with(&format!(".{it}")))
    {
        metadata["annotations"] =
            json!({"api-approved.kubernetes.io": "unapproved, moved from an aggregated server"});
    }
    let scope = if routes.iter().any(|route| route.is_namespaced) {
        "Namespaced"
    } else {
        "Cluster"
    };
    let version = json!({"name": version, "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}, "subresources": subresources});
    let spec = json!({"group": group, "names": names, "scope": scope, "versions": [version]});
    Ok(
        json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": metadata, "spec": spec}),
    )
}

fn plural_of(kind: &str) -> String {
    kube::core::ApiResource::from_gvk(&kube::core::GroupVersionKind::gvk("", "", kind)).plural
}
