//! Reads an add-on's ConfigMaps and Secrets, by name and from its own namespace only.

use crate::{metadata::namespace_of, report::Wait};
use futures::future::try_join_all;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::{Api, Client};
use slipway_api::v1beta1::{AddonEntry, ClusterAddon};
use slipway_operator::{ReconcileError, describe};
use std::{collections::BTreeMap, time::Duration};
use tokio::time::timeout;

const TIMEOUT: Duration = Duration::from_secs(15);

/// The resourceVersion of each entry's source, if it exists.
pub(super) type Revisions = Vec<Option<String>>;

/// A source's content, by key.
pub(super) type Files = BTreeMap<String, Vec<u8>>;

pub(super) fn label(entry: &AddonEntry) -> String {
    format!("{}/{}", entry.kind, entry.name)
}

pub(super) async fn revisions(
    client: &Client,
    addon: &ClusterAddon,
) -> Result<Revisions, ReconcileError> {
    let reads: Vec<_> = addon
        .spec
        .entries
        .iter()
        .map(|entry| revision(client, namespace_of(addon), entry))
        .collect();
    Ok(timeout(TIMEOUT, try_join_all(reads)).await??)
}

async fn revision(
    client: &Client,
    namespace: &str,
    entry: &AddonEntry,
) -> kube::Result<Option<String>> {
    let client = client.clone();
    let name = &entry.name;
    let metadata = match entry.is_secret() {
        true => Api::<Secret>::namespaced(client, namespace)
            .get_metadata_opt(name)
            .await?
            .map(|it| it.metadata),
        false => Api::<ConfigMap>::namespaced(client, namespace)
            .get_metadata_opt(name)
            .await?
            .map(|it| it.metadata),
    };
    Ok(metadata.and_then(|metadata| metadata.resource_version))
}

pub(super) async fn read(
    client: &Client,
    namespace: &str,
    entry: &AddonEntry,
) -> Result<Files, Wait> {
    let label = label(entry);
    let files = fetch(client.clone(), namespace, entry).await;
    let files = files
        .map_err(|error| Wait::new("RequestFailed", format!("{label}: {}", describe(&error))))?;
    files.ok_or_else(|| Wait::new("SourceMissing", format!("{label} does not exist")))
}

async fn fetch(client: Client, namespace: &str, entry: &AddonEntry) -> kube::Result<Option<Files>> {
    if entry.is_secret() {
        let secret = Api::<Secret>::namespaced(client, namespace)
            .get_opt(&entry.name)
            .await?;
        return Ok(secret.map(|it| {
            it.data
                .into_iter()
                .flatten()
                .map(|(key, bytes)| (key, bytes.0))
                .collect()
        }));
    }
    Ok(Api::<ConfigMap>::namespaced(client, namespace)
        .get_opt(&entry.name)
        .await?
        .map(|map| {
            let binary = map
                .binary_data
                .into_iter()
                .flatten()
                .map(|(key, bytes)| (key, bytes.0));
            map.data
                .into_iter()
                .flatten()
                .map(|(key, text)| (key, text.into_bytes()))
                .chain(binary)
                .collect()
        }))
}
