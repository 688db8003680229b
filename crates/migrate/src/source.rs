//! Finds what serves a group now.

use crate::{
    Backup, Destination, Error, Migration,
    api::{all, escaped},
    api_service::API_SERVICES,
    destination::has_conversion_webhook,
    object::{
        Key, Resource, crd_url, crd_version, items, name, split_api_version, storage_version, text,
        version_url, without,
    },
};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::fmt;

#[derive(Clone, Debug, Deserialize, Serialize)]
pub(crate) struct Source {
    pub(crate) version: String,
    pub(crate) kinds: Vec<Resource>,
    pub(crate) origin: Origin,
}

/// The definitions as they were, to restore them from.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub(crate) enum Origin {
    Aggregated {
        api_service: Value,
    },
    Crds {
        definitions: Vec<Value>,
    },
    /// With the time that it was taken, which tells it from others.
    Backup {
        taken: String,
    },
}

impl Source {
    /// Whether the destination's manifests had been applied over the older CRDs.
    pub(crate) fn is_overwritten(&self) -> bool {
        matches!(&self.origin, Origin::Crds { definitions } if definitions.iter().any(has_conversion_webhook))
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.origin {
            Origin::Aggregated { api_service } => {
                let [namespace, service] =
                    ["namespace", "name"].map(|it| text(&api_service["spec"]["service"][it]));
                write!(
                    f,
                    "the aggregated server {namespace}/{service}, behind the APIService {}",
                    name(api_service)
                )
            }
            Origin::Backup { taken } => write!(f, "the backup of {taken}"),
            Origin::Crds { definitions } => write!(
                f,
                "{} older CRDs that store {}",
                definitions.len(),
                self.version
            ),
        }
    }
}

impl Migration {
    /// `None` if there is nothing to migrate.
    pub(crate) async fn find_source(
        &self,
        destination: &Destination,
    ) -> Result<Option<Source>, Error> {
        if let Some(path) = &self.options.from_backup {
            return self
                .backed_up_source(&Backup::read(path)?, destination)
                .map(Some);
        }
        match self.aggregated_source().await? {
            None if destination.operator.is_some() => self.older_crds(destination).await,
            aggregated => Ok(aggregated),
        }
    }

    fn backed_up_source(
        &self,
        backup: &Backup,
        destination: &Destination,
    ) -> Result<Source, Error> {
        let mut kinds = Vec::<Resource>::new();
        for object in backup.objects()?.values() {
            let (group, version) = split_api_version(text(&object["apiVersion"]));
            let crd = destination
                .crds
                .iter()
                .find(|crd| group == self.group && crd["spec"]["names"]["kind"] == object["kind"]);
            let crd = crd.ok_or_else(|| {
                Error::Unfit(format!(
                    "no CRD of {} is for the backup's {}",
                    self.group,
                    Key::of(&object)
                ))
            })?;
            kinds.push(Resource {
                subresources: Vec::new(),
                ..Resource::of_crd(crd, version)
            });
            kinds.dedup();
        }
        match kinds.first().map(|kind| kind.version.clone()) {
            Some(version) if kinds.iter().all(|kind| kind.version == version) => Ok(Source {
                version,
                kinds,
                origin: Origin::Backup {
                    taken: backup.taken.clone(),
                },
            }),
            _ => Err(Error::Unfit(
                "the backup must hold objects, all of one version".to_owned(),
            )),
        }
    }

    /// Whatever serves the group's preferred version.
    pub(crate) async fn served_source(&self) -> Result<Source, Error> {
        if let Some(source) = self.aggregated_source().await? {
            return Ok(source);
        }
        let group = self
            .admin
            .get(&format!("/apis/{}", escaped(&self.group)))
            .await?;
        let group = group.ok_or_else(|| {
            Error::Unfit(format!(
                "the cluster does not serve the group {}",
                self.group
            ))
        })?;
        let version = text(&group["preferredVersion"]["version"]).to_owned();
        let kinds = Resource::discovered(
            &self
                .admin
                .get(&version_url(&self.group, &version))
                .await?
                .unwrap_or_default(),
        );
        Ok(Source {
            version,
            kinds,
            origin: Origin::Crds {
                definitions: Vec::new(),
            },
        })
    }

    /// The APIService that hands the group to another server.
    pub(crate) async fn find_api_service(&self) -> Result<Option<Value>, Error> {
        let registered = self.admin.get(API_SERVICES).await?.unwrap_or_default();
        let is_ours =
            |it: &&Value| it["spec"]["group"] == self.group && it["spec"]["service"].is_object();
        match Vec::from_iter(items(&registered["items"]).iter().filter(is_ours))[..] {
            [] => Ok(None),
            [api_service] => Ok(Some(definition(
                api_service,
                "apiregistration.k8s.io/v1",
                "APIService",
            ))),
            ref several => Err(Error::Unfit(format!(
                "only one version can be moved, and the old server is registered as {}. Its versions show the same \
                 objects, so move its clients to one and delete the other APIServices",
                Vec::from_iter(several.iter().map(|it| name(it))).join(" and ")
            ))),
        }
    }

    async fn aggregated_source(&self) -> Result<Option<Source>, Error> {
        let Some(api_service) = self.find_api_service().await? else {
            return Ok(None);
        };
        let version = text(&api_service["spec"]["version"]).to_owned();
        let discovered = self.admin.get(&version_url(&self.group, &version)).await;
        let silent = |why: String| {
            Error::Unfit(format!(
                "the server behind {} does not answer: {why}",
                name(&api_service)
            ))
        };
        let kinds = Resource::discovered(
            &discovered
                .map_err(|error| silent(error.to_string()))?
                .unwrap_or_default(),
        );
        if kinds.is_empty() {
            return Err(silent("it lists no kinds".to_owned()));
        }
        Ok(Some(Source {
            version,
            kinds,
            origin: Origin::Aggregated { api_service },
        }))
    }

    async fn older_crds(&self, destination: &Destination) -> Result<Option<Source>, Error> {
        let live = all(destination
            .crds
            .iter()
            .map(async |crd| self.admin.get(&crd_url(name(crd))).await))
        .await?;
        let mut kinds = Vec::<Resource>::new();
        let mut definitions = Vec::new();
        for (wanted, live) in destination
            .crds
            .iter()
            .zip(live)
            .filter_map(|(wanted, live)| Some((wanted, live?)))
        {
            let mut stored = items(&live["status"]["storedVersions"]).iter().map(text);
            let Some(version) = stored.find(|it| *it != storage_version(wanted)) else {
                continue;
            };
            if crd_version(wanted, version).is_null()
                || kinds.iter().any(|kind| kind.version != version)
            {
                return Err(Error::Unfit(format!(
                    "the CRD {} stores {version}, which cannot be converted",
                    name(&live)
                )));
            }
            kinds.push(Resource::of_crd(&live, version));
            definitions.push(definition(
                &live,
                "apiextensions.k8s.io/v1",
                "CustomResourceDefinition",
            ));
        }
        let version = kinds.first().map(|kind| kind.version.clone());
        Ok(version.map(|version| Source {
            version,
            kinds,
            origin: Origin::Crds { definitions },
        }))
    }
}

/// What the admin wrote, without what the server added.
fn definition(live: &Value, api_version: &str, kind: &str) -> Value {
    let added = [
        "creationTimestamp",
        "generation",
        "managedFields",
        "resourceVersion",
        "selfLink",
        "uid",
    ];
    let metadata = without(&live["metadata"], &added);
    serde_json::json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": live["spec"]})
}
