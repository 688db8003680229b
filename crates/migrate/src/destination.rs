//! The CRDs that an API is moved onto.

use crate::{
    crd,
    error::{DestinationError, Error, InvalidCrd},
    names::STAGING_VERSION,
    object::{name, text},
    source::Source,
};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use serde::Deserialize;
use serde_json::Value;
use slipway_apply::{Resource, is_crd};
use slipway_operator::{Installation, Operator};

/// What an API is moved onto: an operator's kinds, or plain CRDs.
///
/// Each of the source's kinds needs a CRD that serves it under the same plural and version, so that
/// existing clients keep working. Only an operator can convert between versions, and so only an
/// operator can take over from older CRDs.
pub struct Destination {
    pub(crate) crds: Vec<Value>,
    pub(crate) operator: Option<(Operator, Installation)>,
}

impl Destination {
    /// An operator's kinds. The migration installs the operator, and keeps its controllers paused
    /// until the end.
    pub fn operator(operator: Operator, installation: Installation) -> Self {
        let mut crds = operator.manifests(&installation);
        crds.retain(is_crd);
        Self {
            crds,
            operator: Some((operator, installation)),
        }
    }

    /// Plain CRDs, such as those from [`generate_crds`](crate::generate_crds).
    ///
    /// There must be at least one. All must be of one group, and none may use a conversion webhook.
    pub fn crds(crds: Vec<Value>) -> Result<Self, Error> {
        if crds.is_empty() {
            return Err(DestinationError::NoCrds.into());
        }
        let destination = Self {
            crds,
            operator: None,
        };
        for crd in &destination.crds {
            check_crd(crd, destination.group()).map_err(|flaw| DestinationError::UnusableCrd {
                crd: name(crd).to_owned(),
                flaw,
            })?;
        }
        Ok(destination)
    }

    /// The API group.
    pub fn group(&self) -> &str {
        self.crds
            .first()
            .map_or("", |crd| text(&crd["spec"]["group"]))
    }

    pub(crate) fn has_operator(&self) -> bool {
        self.operator.is_some()
    }

    pub(crate) fn as_operator(&self) -> Option<&Operator> {
        self.operator.as_ref().map(|(operator, _)| operator)
    }

    /// All that the operator installs. It is empty for plain CRDs.
    pub(crate) fn operator_manifests(&self) -> Vec<Value> {
        match &self.operator {
            Some((operator, installation)) => operator.manifests(installation),
            None => Vec::new(),
        }
    }

    pub(crate) fn crd_names(&self) -> Vec<String> {
        self.crds.iter().map(|crd| name(crd).to_owned()).collect()
    }

    pub(crate) fn crd_for(&self, kind: &Resource) -> Option<&Value> {
        let wanted = kind.crd_name();
        self.crds.iter().find(|crd| name(crd) == wanted)
    }

    /// The version to write the copies through, while the source still answers its own. That is the
    /// CRDs' storage version if they have one which the source leaves free, and otherwise staging.
    pub(crate) fn work_version(&self, source: &Source) -> Result<String, DestinationError> {
        let mut versions = Vec::new();
        for kind in &source.kinds {
            versions.push(self.storage_version_of(kind)?);
        }
        versions.dedup();

        // In a restore no old server answers the source's version, and an operator's lock lets the
        // migrator write through it.
        let can_use_source_version = self.has_operator() && source.is_backup();
        match versions[..] {
            [version] if can_use_source_version || !source.versions().contains(&version) => {
                Ok(version.to_owned())
            }
            _ if source.is_in_place() => Err(DestinationError::MixedStorageVersions),
            _ => Ok(STAGING_VERSION.to_owned()),
        }
    }

    fn storage_version_of(&self, kind: &Resource) -> Result<&str, DestinationError> {
        self.crd_for(kind)
            .filter(|crd| crd::serves(crd, &kind.version))
            .filter(|crd| crd["spec"]["names"]["kind"] == kind.kind)
            .map(crd::storage_version)
            .ok_or_else(|| DestinationError::KindNotServed {
                kind: kind.kind.clone(),
                plural: kind.plural.clone(),
                version: kind.version.clone(),
            })
    }
}

fn check_crd(crd: &Value, group: &str) -> Result<(), InvalidCrd> {
    if !is_crd(crd) || crd["apiVersion"] != "apiextensions.k8s.io/v1" {
        return Err(InvalidCrd::NotACrd);
    }
    let typed = CustomResourceDefinition::deserialize(crd).map_err(InvalidCrd::Malformed)?;
    if typed.spec.group != group {
        let expected = group.to_owned();
        return Err(InvalidCrd::OtherGroup { expected });
    }
    if crd::storage_version(crd).is_empty() {
        return Err(InvalidCrd::NoStorageVersion);
    }
    if crd::has_conversion_webhook(crd) {
        return Err(InvalidCrd::ConversionWebhook);
    }
    Ok(())
}
