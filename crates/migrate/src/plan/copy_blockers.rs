//! What in the cluster would keep the copies from being created.

use crate::{
    api::{Api, ignore_not_found},
    crd,
    destination::Destination,
    error::Error,
    object::{Key, is_terminating, namespace_url, uid},
    objects::Objects,
    source::Source,
    source_finder,
};
use serde_json::Value;
use std::collections::HashSet;

pub(super) async fn find(
    api: &Api,
    source: &Source,
    destination: &Destination,
    objects: &Objects,
) -> Result<Vec<String>, Error> {
    let mut blockers = Vec::new();
    if source.is_backup()
        && !source_finder::api_services(api, destination.group())
            .await?
            .is_empty()
    {
        let blocker = "an aggregated server serves the group here, and a backup needs a \
                           cluster without one";
        blockers.push(blocker.to_owned());
    }

    for namespace in objects.namespaces() {
        let is_unusable = match api.get(&namespace_url(namespace)).await {
            Ok(Some(live)) => is_terminating(&live),
            // A restore creates the namespaces that it needs.
            Ok(None) => !source.is_backup(),
            Err(_) => false,
        };
        if is_unusable {
            blockers.push(format!(
                "the namespace {namespace} is missing or terminating, and takes no copies"
            ));
        }
    }

    for crd_name in source.crds_to_install(destination.crd_names(), destination.has_operator()) {
        if let Some(object) = existing_object(api, &crd_name, source, objects).await? {
            blockers.push(format!(
                "the CRD {crd_name} already holds objects of its own, such as {object}"
            ));
        }
    }
    Ok(blockers)
}

/// One of the objects that an installed CRD already holds. The `originals` do not count, which
/// it shows if it lies over the old server's etcd keys.
async fn existing_object(
    api: &Api,
    crd_name: &str,
    source: &Source,
    originals: &Objects,
) -> Result<Option<Key>, Error> {
    let Ok(Some(crd)) = api.get(&crd::url(crd_name)).await else {
        return Ok(None);
    };
    let kind = crd::resource(&crd, crd::storage_version(&crd));
    // At the source's version, a list would show the old server's objects and not the CRD's.
    if !source.is_backup() && source.versions().contains(&kind.version.as_str()) {
        return Ok(None);
    }
    let uids: HashSet<&str> = originals.uids().collect();
    let is_its_own = |object: &Value| source.is_backup() || !uids.contains(uid(object));
    let objects = ignore_not_found(api.list_metadata(&kind, is_its_own).await)?;
    Ok(objects.unwrap_or_default().first().map(Key::of))
}

/// Why the API server would refuse any of the CRDs. It is asked with a dry run.
pub(super) async fn refused_crds(api: &Api, destination: &Destination) -> Vec<String> {
    let url = format!("{}?dryRun=All", crd::CRDS);
    let mut blockers = Vec::new();
    for crd in &destination.crds {
        if let Err(error) = api.create(&url, crd).await
            && error.code() == Some(422)
        {
            blockers.push(error.to_string());
        }
    }
    blockers
}
