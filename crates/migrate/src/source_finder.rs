//! Finds out what serves a group before it is migrated.

use crate::{
    api::Api,
    api_service::API_SERVICES,
    backup::Backup,
    computed, crd,
    destination::Destination,
    error::{BackupError, Error, SourceError},
    object::{Key, group_url, items, name, text, without},
    source::{Origin, Source},
};
use kube::core::Version;
use serde_json::{Value, json};
use slipway_apply::{Resource, split_api_version, version_url};
use std::{cmp::Reverse, collections::BTreeMap, path::Path};

/// The metadata that the server sets, and that must not be sent when a definition is restored.
const SERVER_SET_METADATA: [&str; 6] = [
    "creationTimestamp",
    "generation",
    "managedFields",
    "resourceVersion",
    "selfLink",
    "uid",
];

/// The source of a migration to `destination`. Returns `None` if there is nothing to migrate.
pub(crate) async fn find(
    api: &Api,
    group: &str,
    from_backup: Option<&Path>,
    destination: &Destination,
) -> Result<Option<Source>, Error> {
    if let Some(path) = from_backup {
        let backup = Backup::read(path)?;
        return Ok(Some(in_backup(&backup, group, destination)?));
    }
    match aggregated(api, group, Some(destination)).await? {
        Some(source) => Ok(Some(source)),
        None if destination.has_operator() => older_crds(api, destination).await,
        None => Ok(None),
    }
}

/// Whatever serves the group now, whether or not it needs migrating.
pub(crate) async fn served(api: &Api, group: &str) -> Result<Source, Error> {
    if let Some(source) = aggregated(api, group, None).await? {
        return Ok(source);
    }
    let discovery = discover_group(api, group).await?;
    let version = text(&discovery["preferredVersion"]["version"]);
    let list = api.get_or_null(&version_url(group, version)).await?;

    // A CRD stores its objects, even while it is being deleted and takes no new ones.
    let mut computed = BTreeMap::new();
    for (name, reason) in computed::by_verbs(group, &list) {
        if !matches!(api.get(&crd::url(&name)).await, Ok(Some(_))) {
            computed.insert(name, reason);
        }
    }
    let mut kinds = Resource::listable_in(&list);
    kinds.retain(|kind| !computed.contains_key(&kind.crd_name()));

    Ok(Source {
        version: version.to_owned(),
        kinds,
        computed,
        origin: Origin::Crds {
            definitions: Vec::new(),
        },
    })
}

/// The group's `APIGroup` document.
pub(crate) async fn discover_group(api: &Api, group: &str) -> Result<Value, Error> {
    api.get(&group_url(group)).await?.ok_or_else(|| {
        let group = group.to_owned();
        SourceError::NotServed { group }.into()
    })
}

/// The APIServices that hand the group to an aggregated server, the preferred version first.
pub(crate) async fn api_services(api: &Api, group: &str) -> Result<Vec<Value>, Error> {
    let list = api.get_or_null(API_SERVICES).await?;
    let mut found: Vec<Value> = items(&list["items"])
        .iter()
        .filter(|item| item["spec"]["group"] == group && item["spec"]["service"].is_object())
        .map(|live| definition(live, "apiregistration.k8s.io/v1", "APIService"))
        .collect();
    found.sort_by_cached_key(|api_service| {
        let spec = &api_service["spec"];
        let version = Version::parse(text(&spec["version"]));
        Reverse((spec["versionPriority"].as_i64(), version.priority()))
    });
    Ok(found)
}

async fn aggregated(
    api: &Api,
    group: &str,
    destination: Option<&Destination>,
) -> Result<Option<Source>, Error> {
    let mut api_services = api_services(api, group).await?;
    let Some(preferred) = api_services.first() else {
        return Ok(None);
    };

    let mut served = Vec::new();
    let mut computed = BTreeMap::new();
    for api_service in &api_services {
        let url = version_url(group, text(&api_service["spec"]["version"]));
        let list = api.get_or_null(&url).await;
        let list = list.map_err(|error| SourceError::Unavailable {
            api_service: name(api_service).to_owned(),
            cause: Box::new(error),
        })?;
        let mut computed_here = computed::by_verbs(group, &list);
        let listable = Resource::listable_in(&list).into_iter();
        served.extend(listable.filter(|kind| !computed_here.contains_key(&kind.crd_name())));
        computed.append(&mut computed_here);
    }
    // A kind may be read-only at one version, and stored at another.
    for kind in &served {
        computed.remove(&kind.crd_name());
    }

    let kinds = pick_versions(&served, destination);
    let Some(version) = kinds.first().map(|kind| kind.version.clone()) else {
        let api_service = name(preferred).to_owned();
        return Err(SourceError::NoKinds { api_service }.into());
    };
    api_services.sort_by_key(|api_service| api_service["spec"]["version"] != version);
    let origin = Origin::Aggregated {
        api_service: api_services.remove(0),
        other_api_services: api_services,
    };
    Ok(Some(Source {
        version,
        kinds,
        origin,
        computed,
    }))
}

/// Each kind at the one version to read it at. That is the version which its CRD stores, so that
/// the old server does the converting, or else the most preferred one that its CRD serves.
///
/// `served` has the preferred versions first.
fn pick_versions(served: &[Resource], destination: Option<&Destination>) -> Vec<Resource> {
    let rank = |kind: &&Resource| {
        let crd = destination.and_then(|destination| destination.crd_for(kind));
        let crd = crd.unwrap_or(&Value::Null);
        let is_stored = crd::storage_version(crd) == kind.version;
        Reverse((is_stored, crd::serves(crd, &kind.version)))
    };

    let mut kinds: Vec<Resource> = Vec::new();
    for kind in served {
        if kinds.iter().all(|picked| picked.plural != kind.plural) {
            let versions = served.iter().filter(|other| other.plural == kind.plural);
            kinds.extend(versions.min_by_key(rank).cloned());
        }
    }
    kinds
}

/// The installed CRDs that have stored objects in another version than the destination's.
async fn older_crds(api: &Api, destination: &Destination) -> Result<Option<Source>, Error> {
    let installed = crd::get_all(api, &destination.crd_names()).await?;

    let mut kinds: Vec<Resource> = Vec::new();
    let mut definitions = Vec::new();
    for (wanted, live) in destination.crds.iter().zip(installed) {
        let Some(live) = live else {
            continue;
        };
        let older_version = items(&live["status"]["storedVersions"])
            .iter()
            .map(text)
            .find(|stored| *stored != crd::storage_version(wanted));
        let Some(version) = older_version else {
            continue;
        };

        let is_unknown = crd::version(wanted, version).is_null();
        if is_unknown || kinds.iter().any(|kind| kind.version != version) {
            return Err(Error::Source(SourceError::Unconvertible {
                crd: name(&live).to_owned(),
                version: version.to_owned(),
            }));
        }
        kinds.push(crd::resource(&live, version));
        definitions.push(definition(
            &live,
            "apiextensions.k8s.io/v1",
            "CustomResourceDefinition",
        ));
    }

    let Some(first) = kinds.first() else {
        return Ok(None);
    };
    Ok(Some(Source {
        version: first.version.clone(),
        kinds,
        origin: Origin::Crds { definitions },
        computed: BTreeMap::new(),
    }))
}

fn in_backup(backup: &Backup, group: &str, destination: &Destination) -> Result<Source, Error> {
    let mut kinds = Vec::new();
    for object in backup.objects()?.values() {
        let (object_group, version) = split_api_version(text(&object["apiVersion"]));
        let crd = destination
            .crds
            .iter()
            .find(|crd| object_group == group && crd["spec"]["names"]["kind"] == object["kind"])
            .ok_or_else(|| BackupError::UnknownKind {
                group: group.to_owned(),
                object: Key::of(&object).to_string(),
            })?;

        // A backup does not say which subresources its server had.
        let kind = crd::resource(crd, version).with_subresources(Vec::new());
        if !kinds.contains(&kind) {
            kinds.push(kind);
        }
    }

    let is_at_one_version = |kind: &Resource| {
        let mut same_kind = kinds.iter().filter(|other| other.kind == kind.kind);
        same_kind.all(|other| other.version == kind.version)
    };
    let version = match kinds.first() {
        Some(first) if kinds.iter().all(is_at_one_version) => first.version.clone(),
        _ => return Err(BackupError::NotOneVersion.into()),
    };
    Ok(Source {
        version,
        kinds,
        origin: Origin::Backup {
            taken: backup.taken.clone(),
        },
        computed: BTreeMap::new(),
    })
}

/// A live APIService or CRD as the admin wrote it, without what the server added.
fn definition(live: &Value, api_version: &str, kind: &str) -> Value {
    json!({
        "apiVersion": api_version,
        "kind": kind,
        "metadata": without(&live["metadata"], &SERVER_SET_METADATA),
        "spec": live["spec"],
    })
}
