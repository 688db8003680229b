//! Tells whether the cluster needs a migration, or is in the middle of one.

use super::names::MIGRATION_ANNOTATION;
use crate::{messages::program_name, operator::Operator, registration::crd_name, watch::changes};
use futures::stream::BoxStream;
use k8s_openapi::{
    apiextensions_apiserver::pkg::apis::apiextensions::v1::{
        CustomResourceDefinition, CustomResourceDefinitionStatus,
    },
    kube_aggregator::pkg::apis::apiregistration::v1::APIService,
};
use kube::{
    Api, Client, Resource, ResourceExt,
    api::{ApiResource, ObjectMeta},
};
use serde::Deserialize;
use std::collections::BTreeSet;

/// Why the operator's objects are not yet, or not all, in its own CRDs. `None` if they are.
pub(crate) async fn pending_migration(
    operator: &Operator,
    client: &Client,
) -> kube::Result<Option<String>> {
    MigrationCheck::new(operator).find(client).await
}

/// The objects that show whether a migration of one operator's kinds is pending.
pub(crate) struct MigrationCheck {
    crd_names: Vec<String>,
    api_service_names: BTreeSet<String>,
    /// A CRD that stores this version is a predecessor's.
    older_version: Option<String>,
}

/// A CRD without its schemas, which take megabytes to decode.
#[derive(Resource, Clone, Debug, Deserialize)]
#[resource(inherit = CustomResourceDefinition)]
struct CrdWithoutSpec {
    metadata: ObjectMeta,
    #[serde(default)]
    status: CustomResourceDefinitionStatus,
}

impl MigrationCheck {
    pub(crate) fn new(operator: &Operator) -> Self {
        Self {
            crd_names: operator.kinds().map(crd_name).collect(),
            api_service_names: operator.api_services(),
            older_version: operator.older_version.clone(),
        }
    }

    /// Why the controllers must pause, and what to do about it.
    pub(crate) async fn pause_reason(&self, client: &Client) -> kube::Result<Option<String>> {
        let reason = self.find(client).await?;
        Ok(reason.map(|reason| format!("{reason}; see `{} migrate`", program_name())))
    }

    /// Watches for what, besides the operator's CRDs, can change the answer.
    pub(crate) fn watches(&self, client: &Client) -> Vec<BoxStream<'static, ()>> {
        let resource = ApiResource::erase::<APIService>(&());
        self.api_service_names
            .iter()
            .map(|name| changes(Api::all_with(client.clone(), &resource), name))
            .collect()
    }

    /// The reason that [`pending_migration`] gives.
    pub(crate) async fn find(&self, client: &Client) -> kube::Result<Option<String>> {
        let crds = Api::<CrdWithoutSpec>::all(client.clone());
        for name in &self.crd_names {
            if let Some(crd) = crds.get_opt(name).await?
                && let Some(reason) = self.check_crd(name, &crd)
            {
                return Ok(Some(reason));
            }
        }

        for name in &self.api_service_names {
            if is_aggregated(client, name).await? {
                return Ok(Some(format!("an aggregated server serves {name}")));
            }
        }
        Ok(None)
    }

    fn check_crd(&self, name: &str, crd: &CrdWithoutSpec) -> Option<String> {
        if crd.annotations().contains_key(MIGRATION_ANNOTATION) {
            let group = name.split_once('.').map_or(name, |(_plural, group)| group);
            return Some(format!("a migration of {group} is under way"));
        }

        let version = self.older_version.as_ref()?;
        let stored_versions = crd.status.stored_versions.as_ref()?;
        stored_versions
            .contains(version)
            .then(|| format!("the CRD {name} is an older one, which stores {version}"))
    }
}

/// Whether this APIService sends its requests to another server.
pub(crate) async fn is_aggregated(client: &Client, name: &str) -> kube::Result<bool> {
    match Api::<APIService>::all(client.clone()).get_opt(name).await {
        Ok(api_service) => {
            let spec = api_service.and_then(|api_service| api_service.spec);
            Ok(spec.is_some_and(|spec| spec.service.is_some()))
        }
        // The manager's role may be that of an earlier release, which did not read APIServices.
        Err(kube::Error::Api(status)) if status.is_forbidden() => Ok(false),
        Err(error) => Err(error),
    }
}
