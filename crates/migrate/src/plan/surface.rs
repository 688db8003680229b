//! Compares what the source serves with what the CRDs will: groups, versions and subresources.

use crate::{
    api::Api,
    api_service::API_SERVICES,
    crd,
    dependents::{Dependent, Dependents},
    destination::Destination,
    error::Error,
    object::{items, resource_version, text, uid},
    objects::Objects,
    source::Source,
};
use serde_json::Value;
use slipway_apply::{Resource, version_url};
use std::collections::{BTreeMap, BTreeSet};

/// Each of the source's kinds, at every version that serves it.
pub(super) async fn served_now(api: &Api, source: &Source) -> Result<Vec<Resource>, Error> {
    let mut served = Vec::new();
    for api_service in source.api_services() {
        let spec = &api_service["spec"];
        let url = version_url(text(&spec["group"]), text(&spec["version"]));
        served.extend(Resource::listable_in(&api.get_or_null(&url).await?));
    }
    for older in source.older_crds() {
        for version in items(&older["spec"]["versions"]) {
            if version["served"] == true {
                served.push(crd::resource(older, text(&version["name"])));
            }
        }
    }

    let stored = source.crd_names();
    served.retain(|kind| stored.contains(&kind.crd_name()));
    Ok(served)
}

/// The kind as the destination serves it at the same version, if it does.
pub(super) fn counterpart(destination: &Destination, kind: &Resource) -> Option<Resource> {
    let crd = destination.crd_for(kind)?;
    crd::serves(crd, &kind.version).then(|| crd::resource(crd, &kind.version))
}

pub(super) fn lost_versions(served: &[Resource], destination: &Destination) -> Vec<String> {
    let mut lost: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for kind in served {
        if counterpart(destination, kind).is_none() {
            lost.entry(&kind.version).or_default().push(&kind.plural);
        }
    }
    lost.iter()
        .map(|(version, plurals)| format!("{version}, of {}", plurals.join(", ")))
        .collect()
}

/// Those of a version that is lost as a whole are left to [`lost_versions`].
pub(super) fn lost_subresources(served: &[Resource], destination: &Destination) -> Vec<String> {
    let mut lost: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    for kind in served {
        let Some(counterpart) = counterpart(destination, kind) else {
            continue;
        };
        for subresource in kind.subresources() {
            if !counterpart.has_subresource(subresource) {
                let path = format!("{}/{subresource}", kind.plural);
                lost.entry(path).or_default().push(&kind.version);
            }
        }
    }
    lost.iter()
        .map(|(path, versions)| format!("{path}, at {}", versions.join(", ")))
        .collect()
}

pub(super) fn computed_kinds(source: &Source, destination: &Destination) -> Vec<String> {
    let crds = destination.crd_names();
    let mut details = Vec::new();
    for (name, reason) in &source.computed {
        let fate = match (crds.contains(name), destination.has_operator()) {
            (false, _) => "",
            (true, false) => ". Its CRD will not be installed",
            (true, true) => ". The operator's kind of that name will start empty",
        };
        details.push(format!("{name}: {reason}{fate}"));
    }
    details
}

/// The kinds of other groups in which the old server seems to keep its objects, as Calico's does in
/// CRDs. Whatever reads those would miss every later change.
pub(super) async fn backing_kinds(
    dependents: &Dependents,
    objects: &Objects,
) -> Result<BTreeSet<String>, Error> {
    let mut samples = Vec::new();
    for (key, object) in objects.packed() {
        if samples.last().is_none_or(|(kind, _)| *kind != &key.kind) {
            samples.push((&key.kind, object));
        }
    }
    // Some servers derive a UID of their own, but pass the resourceVersion on.
    let is_behind_a_sample = |other: &Value| {
        samples.iter().any(|(kind, sample)| {
            let is_same_write = resource_version(other) == sample.resource_version;
            uid(other) == sample.uid || (other["kind"] == **kind && is_same_write)
        })
    };

    let search = dependents.search_by(is_behind_a_sample).await?;
    let describe = |Dependent { kind, .. }: &Dependent| {
        format!(
            "{} {}, which has the same objects",
            kind.api_version, kind.kind
        )
    };
    Ok(search.dependents.iter().map(describe).collect())
}

/// The other groups that the old server's Service answers.
pub(super) async fn other_groups(
    api: &Api,
    group: &str,
    source: &Source,
) -> Result<Vec<String>, Error> {
    let mut details = BTreeSet::new();
    let registered = match source.api_services()[..] {
        [] => return Ok(Vec::new()),
        _ => api.get_or_null(API_SERVICES).await?,
    };
    for own in source.api_services() {
        let service = &own["spec"]["service"];
        for other in items(&registered["items"]) {
            let spec = &other["spec"];
            let is_same_service = spec["service"]["namespace"] == service["namespace"]
                && spec["service"]["name"] == service["name"];
            if is_same_service && spec["group"] != group {
                details.insert(format!(
                    "{}, which {}/{} serves too",
                    text(&spec["group"]),
                    text(&service["namespace"]),
                    text(&service["name"])
                ));
            }
        }
    }
    Ok(details.into_iter().collect())
}
