//! Finds the URL and scope of a kind.

use crate::{
    ApplyError,
    api_version::{root_url, split_api_version},
    server::Server,
};
use serde_json::Value;
use std::{collections::HashMap, time::Duration};
use tokio::{
    sync::{Mutex, OnceCell},
    time::timeout,
};

const LISTING_TIMEOUT: Duration = Duration::from_secs(15);

#[derive(Clone, Debug)]
pub(crate) struct Resource {
    pub(crate) api_version: String,
    pub(crate) kind: String,
    pub(crate) plural: String,
    pub(crate) is_namespaced: bool,
    pub(crate) has_status: bool,
}

impl Resource {
    /// Empty for the core group.
    pub(crate) fn group(&self) -> &str {
        split_api_version(&self.api_version).0
    }
}

/// A version's resources, or why its server did not say. That is kept too, so that a dead one is waited for only once.
type Listing = Result<Vec<Resource>, String>;

#[derive(Default)]
pub(crate) struct Discovery {
    aggregated: OnceCell<Vec<Resource>>,
    by_version: Mutex<HashMap<String, Listing>>,
}

impl Discovery {
    /// Looks in the aggregated document first. What that lacks is asked of the kind's own group alone: on an old server,
    /// for a new CRD, or behind a dead APIService, which so harms no other group.
    pub(crate) async fn resolve(
        &self,
        server: &Server,
        api_version: &str,
        kind: &str,
    ) -> Result<Resource, ApplyError> {
        let find = |all: &[Resource]| {
            all.iter()
                .find(|it| it.api_version == api_version && it.kind == kind)
                .cloned()
        };
        if let Some(resource) = find(self.aggregated.get_or_init(|| aggregated(server)).await) {
            return Ok(resource);
        }
        let mut by_version = self.by_version.lock().await;
        let known = by_version
            .entry(api_version.to_owned())
            .or_insert(Ok(Vec::new()));
        if known.as_ref().is_ok_and(|known| find(known).is_none()) {
            *known = match timeout(LISTING_TIMEOUT, server.get(&root_url(api_version))).await {
                Ok(Err(ApplyError::Refused(status))) => Err(status.message),
                Ok(list) => Ok(listed(api_version, &list?.unwrap_or_default())),
                Err(_) => Err(format!("no answer in {LISTING_TIMEOUT:?}")),
            };
        }
        let api_version = api_version.to_owned();
        let kind = kind.to_owned();
        match known {
            Ok(known) => find(known).ok_or(ApplyError::UnknownKind { api_version, kind }),
            Err(reason) => Err(ApplyError::Unavailable {
                api_version,
                reason: reason.clone(),
            }),
        }
    }
}

async fn aggregated(server: &Server) -> Vec<Resource> {
    let (core, named) = tokio::join!(
        server.0.list_core_api_versions_aggregated(),
        server.0.list_api_groups_aggregated()
    );
    let mut resources = Vec::new();
    for group in [core, named]
        .into_iter()
        .flatten()
        .flat_map(|list| list.items)
    {
        let prefix = group
            .metadata
            .and_then(|metadata| metadata.name)
            .filter(|name| !name.is_empty());
        for version in group
            .versions
            .into_iter()
            .filter(|it| it.freshness.as_deref() != Some("Stale"))
        {
            let api_version =
                Vec::from_iter(prefix.iter().cloned().chain(version.version)).join("/");
            resources.extend(version.resources.into_iter().filter_map(|resource| {
                Some(Resource {
                    api_version: api_version.clone(),
                    kind: resource.response_kind?.kind?,
                    plural: resource.resource?,
                    is_namespaced: resource.scope.as_deref() == Some("Namespaced"),
                    has_status: resource
                        .subresources
                        .iter()
                        .any(|it| it.subresource.as_deref() == Some("status")),
                })
            }));
        }
    }
    resources
}

fn listed(api_version: &str, list: &Value) -> Vec<Resource> {
    let entries = || list["resources"].as_array().into_iter().flatten();
    let resource = |entry: &Value| {
        let plural = entry["name"].as_str().filter(|name| !name.contains('/'))?;
        Some(Resource {
            api_version: api_version.to_owned(),
            kind: entry["kind"].as_str()?.to_owned(),
            plural: plural.to_owned(),
            is_namespaced: entry["namespaced"] == true,
            has_status: entries().any(|other| other["name"] == format!("{plural}/status")),
        })
    };
    entries().filter_map(resource).collect()
}
