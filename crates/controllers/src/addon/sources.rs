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

/// How messages name an entry's source, such as `ConfigMap/calico`.
pub(super) fn display_name(entry: &AddonEntry) -> String {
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
    let metadata = if entry.is_secret() {
        let secrets = Api::<Secret>::namespaced(client, namespace);
        secrets
            .get_metadata_opt(name)
            .await?
            .map(|secret| secret.metadata)
    } else {
        let config_maps = Api::<ConfigMap>::namespaced(client, namespace);
        config_maps
            .get_metadata_opt(name)
            .await?
            .map(|config_map| config_map.metadata)
    };
    Ok(metadata.and_then(|metadata| metadata.resource_version))
}

pub(super) async fn read(
    client: &Client,
    namespace: &str,
    entry: &AddonEntry,
) -> Result<Files, Wait> {
    let source = display_name(entry);
    match fetch(client.clone(), namespace, entry).await {
        Ok(Some(files)) => Ok(files),
        Ok(None) => Err(Wait::new(
            "SourceMissing",
            format!("{source} does not exist"),
        )),
        Err(error) => {
            let message = format!("{source}: {}", describe(&error));
            Err(Wait::new("RequestFailed", message))
        }
    }
}

async fn fetch(client: Client, namespace: &str, entry: &AddonEntry) -> kube::Result<Option<Files>> {
    if entry.is_secret() {
        let secrets = Api::<Secret>::namespaced(client, namespace);
        Ok(secrets.get_opt(&entry.name).await?.map(secret_files))
    } else {
        let config_maps = Api::<ConfigMap>::namespaced(client, namespace);
        Ok(config_maps
            .get_opt(&entry.name)
            .await?
            .map(config_map_files))
    }
}

fn secret_files(secret: Secret) -> Files {
    let data = secret.data.unwrap_or_default();
    data.into_iter()
        .map(|(key, bytes)| (key, bytes.0))
        .collect()
}

fn config_map_files(config_map: ConfigMap) -> Files {
    let mut files = Files::new();
    for (key, text) in config_map.data.unwrap_or_default() {
        files.insert(key, text.into_bytes());
    }
    for (key, bytes) in config_map.binary_data.unwrap_or_default() {
        files.insert(key, bytes.0);
    }
    files
}
