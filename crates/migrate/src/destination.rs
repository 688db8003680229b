//! The CRDs to move onto, and the forms that they take on the way.

use crate::{
    Error, Migration,
    object::{crd_version, name, storage_version, text},
    source::{Origin, Source},
    state::State,
};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use serde::Deserialize;
use serde_json::{Value, json};
use slipway_apply::{Applier, Options, is_crd};
use slipway_operator::{Installation, MIGRATION_ANNOTATION, Operator, describe};

/// For CRDs that have no version but the source's. It lasts as long as the migration.
pub(crate) const STAGING_VERSION: &str = "migration-staging";

/// What an API is moved onto.
pub struct Destination {
    pub(crate) crds: Vec<Value>,
    pub(crate) operator: Option<(Operator, Installation)>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Stage {
    /// Clients still get only what they got before.
    Hidden,
    /// Every version is served, and the controllers are still held.
    Served,
    Released,
}

impl Destination {
    /// An operator's kinds. The migration installs it, and holds its controllers until the end.
    pub fn operator(operator: Operator, installation: Installation) -> Self {
        let crds = operator
            .manifests(&installation)
            .into_iter()
            .filter(is_crd)
            .collect();
        Self {
            crds,
            operator: Some((operator, installation)),
        }
    }

    /// Plain CRDs of one group, such as those from [`generate_crds`](crate::generate_crds).
    pub fn crds(crds: Vec<Value>) -> Result<Self, Error> {
        let destination = Self {
            crds,
            operator: None,
        };
        for crd in &destination.crds {
            let flaw = match CustomResourceDefinition::deserialize(crd) {
                _ if !is_crd(crd) || crd["apiVersion"] != "apiextensions.k8s.io/v1" => {
                    "it is not a CustomResourceDefinition of apiextensions.k8s.io/v1".to_owned()
                }
                Err(error) => error.to_string(),
                Ok(it) if it.spec.group != destination.group() => {
                    format!("its group is not {}", destination.group())
                }
                Ok(_) if storage_version(crd).is_empty() => {
                    "none of its versions has `storage: true`".to_owned()
                }
                Ok(_) if has_conversion_webhook(crd) => "it converts with a webhook".to_owned(),
                Ok(_) => continue,
            };
            return Err(Error::Unfit(format!(
                "cannot migrate to {:?}: {flaw}",
                name(crd)
            )));
        }
        Some(destination)
            .filter(|it| !it.crds.is_empty())
            .ok_or(Error::Unfit("there is no CRD to migrate to".into()))
    }

    /// The API group.
    pub fn group(&self) -> &str {
        self.crds
            .first()
            .map_or("", |crd| text(&crd["spec"]["group"]))
    }

    pub(crate) fn crd_named(&self, wanted: &str) -> Option<&Value> {
        self.crds.iter().find(|crd| name(crd) == wanted)
    }

    /// The version to write the copies through, while the source still answers its own.
    pub(crate) fn work_version(&self, source: &Source) -> Result<String, Error> {
        let mut versions = Vec::new();
        let is_unshadowed =
            self.operator.is_some() && matches!(source.origin, Origin::Backup { .. });
        for kind in &source.kinds {
            let crd = self
                .crd_named(&kind.crd_name())
                .filter(|it| crd_version(it, &kind.version)["served"] == true);
            versions.push(
                match crd.filter(|crd| crd["spec"]["names"]["kind"] == kind.kind) {
                    None => Err(format!(
                        "no CRD serves the source's kind {} as {} at {}",
                        kind.kind, kind.plural, kind.version
                    )),
                    Some(crd) if storage_version(crd) != kind.version || is_unshadowed => {
                        Ok(storage_version(crd))
                    }
                    Some(crd) if has_conversion_webhook(crd) => {
                        Err(format!("{} must store a newer version", name(crd)))
                    }
                    Some(_) => Ok(STAGING_VERSION),
                },
            );
        }
        versions.dedup();
        match versions
            .into_iter()
            .collect::<Result<Vec<_>, _>>()
            .map_err(Error::Unfit)?[..]
        {
            [version] => Ok(version.to_owned()),
            _ => Err(Error::Unfit(
                "the CRDs must all store the same version".to_owned(),
            )),
        }
    }
}

pub(crate) fn has_conversion_webhook(crd: &Value) -> bool {
    crd["spec"]["conversion"]["strategy"] == "Webhook"
}

/// Turns a finished CRD into its form at an earlier stage.
pub(crate) fn put_at_stage(crd: &mut Value, stage: Stage, state: &State) {
    if stage == Stage::Released {
        return;
    }
    crd["metadata"]["annotations"][MIGRATION_ANNOTATION] = json!("under way");
    let kind = state
        .source
        .kinds
        .iter()
        .find(|kind| kind.crd_name() == name(crd));
    let source_version = &*state.source.version;
    let is_in_place = matches!(state.source.origin, Origin::Crds { .. });
    if is_in_place && kind.is_none() {
        return;
    }
    let staging = state
        .is_staged()
        .then(|| staging_version(crd_version(crd, source_version)));
    // An older CRD may have it on, and then it could not have a conversion webhook.
    crd["spec"]["preserveUnknownFields"] = json!(false);
    let Some(versions) = crd["spec"]["versions"].as_array_mut() else {
        return;
    };
    versions.retain(|version| version["name"] != STAGING_VERSION);
    versions.extend(staging);
    for version in versions {
        let is_sources = version["name"] == source_version;
        if is_in_place && stage == Stage::Hidden {
            version["served"] = json!(is_sources);
            version["storage"] = json!(is_sources);
        } else if is_sources {
            version["served"] = json!(stage == Stage::Served);
        }
        // Adding it later makes the API server rebuild its caches under the readers, so that is done only if it must be.
        let keeps_scale =
            !state.defers_scale || (is_sources && kind.is_some_and(|kind| kind.has("scale")));
        if let Some(Value::Object(subresources)) = version.get_mut("subresources") {
            subresources.retain(|name, _| name != "scale" || keeps_scale);
        }
    }
}

/// Its schema checks nothing, so that objects which are invalid today get in.
fn staging_version(lasting: &Value) -> Value {
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let mut version =
        json!({"name": STAGING_VERSION, "served": true, "storage": false, "schema": schema});
    if lasting["subresources"]["status"].is_object() {
        version["subresources"] = json!({"status": {}});
    }
    version
}

impl Migration {
    /// Applies those of the destination's objects that are `wanted`.
    pub(crate) async fn install(
        &self,
        destination: &Destination,
        state: &State,
        stage: Stage,
        wanted: impl Fn(&Value) -> bool,
    ) -> Result<(), Error> {
        let (mut manifests, applier) = match &destination.operator {
            Some((operator, installation)) => {
                let installation = installation.clone().for_server(&self.admin.0).await?;
                (
                    operator.manifests(&installation),
                    operator.installer(&self.admin.0).await?,
                )
            }
            None => (destination.crds.clone(), self.applier().await?),
        };
        manifests.retain(wanted);
        manifests
            .iter_mut()
            .filter(|it| is_crd(it))
            .for_each(|crd| put_at_stage(crd, stage, state));
        apply(&applier, &manifests).await
    }

    pub(crate) async fn applier(&self) -> Result<Applier, Error> {
        let mut options = Options::new("slipway-migration");
        options.force_conflicts = true;
        options.stop_on_error = true;
        Applier::connect(self.admin.0.clone(), options)
            .await
            .map_err(|error| Error::Unfit(describe(&error)))
    }
}

pub(crate) async fn apply(applier: &Applier, manifests: &[Value]) -> Result<(), Error> {
    let failures = manifests
        .iter()
        .zip(applier.apply(manifests).await)
        .filter_map(|(it, outcome)| Some((it, outcome.err()?)));
    match failures.min_by_key(|(_, error)| matches!(error, slipway_apply::ApplyError::Skipped)) {
        Some((it, error)) => Err(Error::Unfit(format!(
            "cannot apply {} {}: {}",
            it["kind"],
            name(it),
            describe(&error)
        ))),
        None => Ok(()),
    }
}
