//! Generates CRDs from a running server, whose OpenAPI documents it finds.

use super::{
    generate::{GeneratedCrds, draft_all, finish_all},
    inspect::inspect,
    kind_version::GroupVersion,
    routes::Route,
};
use crate::{
    api::Api,
    error::{Error, OpenApiError},
    object::{items, namespace_url, text},
    source_finder,
};
use http::Method;
use serde_json::Value;
use slipway_apply::{escaped, version_url};
use slipway_operator::KubernetesVersion;
use std::collections::{BTreeMap, BTreeSet};

/// A version that the server answers.
struct Served {
    version: String,
    discovery: Value,
    /// Where its document may be, the best place first.
    document_urls: Vec<String>,
}

/// How much to ask a server, beyond its discovery and its documents.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Depth {
    SchemasOnly,
    /// Also its tables, field selectors and stored objects.
    Inspect,
}

/// Generates CRDs for every version that is served, from `document` or else from the server's own.
pub(crate) async fn generate_from_server(
    api: &Api,
    group: &str,
    document: Option<&Value>,
    depth: Depth,
) -> Result<GeneratedCrds, Error> {
    let group_discovery = source_finder::discover_group(api, group).await?;
    // There are no APIServices to read if the kubeconfig points at the aggregated server itself.
    let api_services = source_finder::api_services(api, group).await;
    let api_services = api_services.unwrap_or_default();
    let served = served_versions(api, group, &group_discovery, &api_services).await?;

    let mut documents = Documents::default();
    if document.is_none() {
        for version in &served {
            documents.fetch(api, group, version).await;
        }
    }

    let mut notes = BTreeSet::new();
    let mut versions = Vec::new();
    for Served {
        version,
        discovery,
        document_urls,
    } in &served
    {
        let described = document
            .into_iter()
            .chain(documents.at(document_urls))
            .find_map(|document| GroupVersion::new(document, group, version, discovery));
        if described.is_none() {
            notes.insert(format!(
                "the version {version} is left out, since no OpenAPI document describes it"
            ));
        }
        versions.extend(described);
    }
    if versions.is_empty() {
        let group = group.to_owned();
        let attempts = documents.attempts;
        return Err(Error::from(match document {
            Some(_) => OpenApiError::NoPaths { group },
            None => OpenApiError::NoDocument { group, attempts },
        }));
    }

    let mut drafts = draft_all(&versions, &mut notes);
    if depth == Depth::Inspect {
        for draft in &mut drafts {
            inspect(api, draft).await;
        }
    }
    // An aggregated server's own version says nothing of the cluster that will have the CRDs.
    let release = if api_services.is_empty() {
        KubernetesVersion::default()
    } else {
        cluster_release(api).await?
    };
    finish_all(group, drafts, release, notes)
}

/// The versions in the order that a migration prefers them.
async fn served_versions(
    api: &Api,
    group: &str,
    group_discovery: &Value,
    api_services: &[Value],
) -> Result<Vec<Served>, Error> {
    let mut entries: Vec<&Value> = api_services.iter().map(|found| &found["spec"]).collect();
    if entries.is_empty() {
        entries.extend(items(&group_discovery["versions"]));
    }

    let mut served = Vec::new();
    for entry in entries {
        let version = text(&entry["version"]);
        let root = version_url(group, version);
        served.push(Served {
            version: version.to_owned(),
            discovery: api.get_or_null(&root).await?,
            document_urls: document_urls(&root, &entry["service"]),
        });
    }
    Ok(served)
}

/// The newest, if this cluster is too old to migrate in: the CRDs are then for another one.
async fn cluster_release(api: &Api) -> Result<KubernetesVersion, Error> {
    let info = api.get_or_null("/version").await?;
    Ok(text(&info["gitVersion"]).parse().unwrap_or_default())
}

/// The documents fetched so far. One of OpenAPI 2 has all versions, and is fetched only once.
#[derive(Default)]
struct Documents {
    /// It has null for a URL that gave none.
    by_url: BTreeMap<String, Value>,
    /// Each URL that was of no use, with the reason.
    attempts: Vec<String>,
}

impl Documents {
    /// Fetches documents until one describes the version.
    async fn fetch(&mut self, api: &Api, group: &str, served: &Served) {
        let describes = |document: &Value| {
            let routes = Route::all_of(document, group);
            routes.iter().any(|route| route.version == served.version)
        };
        for url in &served.document_urls {
            if !self.by_url.contains_key(url) {
                let fetched = api.probe(Method::GET, url, &Value::Null).await;
                let failure = match &fetched {
                    Ok(document) if describes(document) => None,
                    Ok(_) => Some(format!("no paths under /apis/{group}/{}", served.version)),
                    Err(error) => Some(match error.code() {
                        Some(code) => code.to_string(),
                        None => "no answer".to_owned(),
                    }),
                };
                self.attempts
                    .extend(failure.map(|failure| format!("{url}: {failure}")));
                self.by_url.insert(url.clone(), fetched.unwrap_or_default());
            }
            if self.by_url.get(url).is_some_and(describes) {
                return;
            }
        }
    }

    fn at(&self, urls: &[String]) -> impl Iterator<Item = &Value> {
        urls.iter().filter_map(|url| self.by_url.get(url))
    }
}

/// Where a document may be: first at the API server, and then behind the old server's Service.
fn document_urls(version_root: &str, service: &Value) -> Vec<String> {
    let mut urls = vec![
        format!("/openapi/v3{version_root}"),
        "/openapi/v2".to_owned(),
        "/swagger.json".to_owned(),
    ];
    if service.is_object() {
        let namespace = namespace_url(text(&service["namespace"]));
        let name = escaped(text(&service["name"]));
        let port = service["port"].as_u64().unwrap_or(443);
        let proxy = format!("{namespace}/services/https:{name}:{port}/proxy");
        urls.push(format!("{proxy}/swagger.json"));
        urls.push(format!("{proxy}/openapi/v2"));
    }
    urls
}
