//! Finds the URL, the scope and the subresources of a kind.

use crate::{
    api_version::{root_url, split_api_version, version_url},
    error::ApplyError,
    json::items,
    rest_client::{RestClient, escaped},
};
use kube::core::{ApiResource, GroupVersionKind};
use serde_json::Value;
use std::{collections::HashMap, ops::Deref, time::Duration};
use tokio::{
    sync::{Mutex, OnceCell},
    time::timeout,
};

const LISTING_TIMEOUT: Duration = Duration::from_secs(15);

/// A kind at one version, known only at run time.
///
/// It is kube's [`ApiResource`], whose fields it exposes through `Deref`, together with the
/// subresources. Unlike kube's, its URLs are percent-encoded, so they are safe to build from names
/// that a file or an old server gave.
///
/// ```
/// use slipway_apply::Resource;
///
/// let deployments = Resource::new("apps", "v1", "Deployment", "deployments");
/// assert_eq!(deployments.api_version, "apps/v1");
/// assert_eq!(
///     deployments.collection_url("default"),
///     "/apis/apps/v1/namespaces/default/deployments"
/// );
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Resource {
    api_resource: ApiResource,
    subresources: Vec<String>,
    /// Known only for a resource that came from discovery, and false for any other.
    pub(crate) is_namespaced: bool,
}

impl Deref for Resource {
    type Target = ApiResource;

    fn deref(&self) -> &ApiResource {
        &self.api_resource
    }
}

impl Resource {
    /// A resource with no subresources. The core group is the empty string.
    pub fn new(group: &str, version: &str, kind: &str, plural: &str) -> Self {
        let gvk = GroupVersionKind::gvk(group, version, kind);
        Self {
            api_resource: ApiResource::from_gvk_with_plural(&gvk, plural),
            subresources: Vec::new(),
            is_namespaced: false,
        }
    }

    /// The resources that support `list`, out of a group version's `APIResourceList`.
    pub fn listable_in(list: &Value) -> Vec<Self> {
        let api_version = list["groupVersion"].as_str().unwrap_or_default();
        let entries = items(&list["resources"]);
        entries
            .iter()
            .filter(|entry| items(&entry["verbs"]).iter().any(|verb| verb == "list"))
            .filter_map(|entry| Self::from_entry(api_version, entry, entries))
            .collect()
    }

    /// Reads one of the `entries` of an `APIResourceList`. Returns `None` for a subresource, which
    /// has an entry of its own there.
    fn from_entry(api_version: &str, entry: &Value, entries: &[Value]) -> Option<Self> {
        let plural = entry["name"].as_str()?;
        if plural.contains('/') {
            return None;
        }

        let prefix = format!("{plural}/");
        let subresources = entries
            .iter()
            .filter_map(|other| other["name"].as_str()?.strip_prefix(&prefix))
            .map(str::to_owned)
            .collect();

        let (group, version) = split_api_version(api_version);
        let mut resource = Self::new(group, version, entry["kind"].as_str()?, plural);
        resource.is_namespaced = entry["namespaced"] == true;
        Some(resource.with_subresources(subresources))
    }

    /// Replaces the subresources, such as `status` and `scale`.
    pub fn with_subresources(mut self, subresources: Vec<String>) -> Self {
        self.subresources = subresources;
        self
    }

    /// The same kind at another version, which is assumed to have the same subresources.
    pub fn at_version(&self, version: &str) -> Self {
        let gvk = GroupVersionKind::gvk(&self.group, version, &self.kind);
        Self {
            api_resource: ApiResource::from_gvk_with_plural(&gvk, &self.plural),
            ..self.clone()
        }
    }

    /// The names of the subresources.
    pub fn subresources(&self) -> &[String] {
        &self.subresources
    }

    /// Whether it has the subresource of that name.
    pub fn has_subresource(&self, name: &str) -> bool {
        self.subresources.iter().any(|known| known == name)
    }

    /// `PLURAL.GROUP`, which is the name that a CRD for this resource has.
    pub fn crd_name(&self) -> String {
        format!("{}.{}", self.plural, self.group)
    }

    /// The URL of the collection in one namespace or, if `namespace` is empty, in the cluster.
    pub fn collection_url(&self, namespace: &str) -> String {
        let root = version_url(&self.group, &self.version);
        let plural = escaped(&self.plural);
        if namespace.is_empty() {
            format!("{root}/{plural}")
        } else {
            format!("{root}/namespaces/{}/{plural}", escaped(namespace))
        }
    }

    /// The URL of an object, from the name and the namespace in its metadata.
    pub fn object_url(&self, object: &Value) -> String {
        let namespace = object["metadata"]["namespace"].as_str().unwrap_or_default();
        let name = object["metadata"]["name"].as_str().unwrap_or_default();
        format!("{}/{}", self.collection_url(namespace), escaped(name))
    }

    /// Sets an object's `apiVersion` and `kind`, which a server may omit from the items of a list.
    pub fn with_type_meta(&self, mut object: Value) -> Value {
        if let Some(fields) = object.as_object_mut() {
            fields.insert("apiVersion".to_owned(), self.api_version.clone().into());
            fields.insert("kind".to_owned(), self.kind.clone().into());
        }
        object
    }
}

/// A group version's resources, or the reason why its server did not list them. Failures are
/// cached too, so that a dead server is waited for only once.
type Listing = Result<Vec<Resource>, String>;

/// Resolves kinds to resources, and caches what the server said.
#[derive(Default)]
pub(crate) struct Discovery {
    aggregated: OnceCell<Vec<Resource>>,
    by_version: Mutex<HashMap<String, Listing>>,
}

impl Discovery {
    /// Looks in aggregated discovery first, and then asks the kind's own group version.
    ///
    /// Aggregated discovery lacks a kind on an old server, for a new CRD, and behind a dead
    /// APIService. Asking only the one group keeps a dead APIService from affecting the others.
    pub(crate) async fn resolve(
        &self,
        server: &RestClient,
        api_version: &str,
        kind: &str,
    ) -> Result<Resource, ApplyError> {
        let aggregated = self.aggregated.get_or_init(|| list_all(server)).await;
        if let Some(resource) = find(aggregated, api_version, kind) {
            return Ok(resource);
        }

        let mut by_version = self.by_version.lock().await;
        let listing = by_version
            .entry(api_version.to_owned())
            .or_insert(Ok(Vec::new()));
        if let Ok(resources) = listing
            && find(resources, api_version, kind).is_none()
        {
            *listing = list_version(server, api_version).await?;
        }

        match listing {
            Ok(resources) => {
                find(resources, api_version, kind).ok_or_else(|| ApplyError::UnknownKind {
                    api_version: api_version.to_owned(),
                    kind: kind.to_owned(),
                })
            }
            Err(reason) => Err(ApplyError::Unavailable {
                api_version: api_version.to_owned(),
                reason: reason.clone(),
            }),
        }
    }
}

fn find(resources: &[Resource], api_version: &str, kind: &str) -> Option<Resource> {
    resources
        .iter()
        .find(|resource| resource.api_version == api_version && resource.kind == kind)
        .cloned()
}

/// Every resource in aggregated discovery. It is empty if the server does not have that.
async fn list_all(server: &RestClient) -> Vec<Resource> {
    let (core, named) = tokio::join!(
        server.client().list_core_api_versions_aggregated(),
        server.client().list_api_groups_aggregated()
    );
    let lists = [core, named].into_iter().flatten();

    let mut resources = Vec::new();
    for group in lists.flat_map(|list| list.items) {
        let group_name = group.metadata.and_then(|metadata| metadata.name);
        let group_name = group_name.unwrap_or_default();
        for version in group.versions {
            if version.freshness.as_deref() == Some("Stale") {
                continue;
            }
            let version_name = version.version.unwrap_or_default();
            for entry in version.resources {
                let Some(kind) = entry.response_kind.and_then(|gvk| gvk.kind) else {
                    continue;
                };
                let Some(plural) = entry.resource else {
                    continue;
                };
                let subresources = entry
                    .subresources
                    .into_iter()
                    .filter_map(|subresource| subresource.subresource)
                    .collect();
                let mut resource = Resource::new(&group_name, &version_name, &kind, &plural);
                resource.is_namespaced = entry.scope.as_deref() == Some("Namespaced");
                resources.push(resource.with_subresources(subresources));
            }
        }
    }
    resources
}

/// Asks one group version for its resources. It fails only if the API server cannot be reached.
async fn list_version(server: &RestClient, api_version: &str) -> Result<Listing, ApplyError> {
    let list = match timeout(LISTING_TIMEOUT, server.get(&root_url(api_version))).await {
        Ok(Ok(list)) => list.unwrap_or_default(),
        Ok(Err(ApplyError::Refused(status))) => return Ok(Err(status.message)),
        Ok(Err(error)) => return Err(error),
        Err(_) => return Ok(Err(format!("no answer in {LISTING_TIMEOUT:?}"))),
    };
    let entries = items(&list["resources"]);
    let resources = entries
        .iter()
        .filter_map(|entry| Resource::from_entry(api_version, entry, entries))
        .collect();
    Ok(Ok(resources))
}
