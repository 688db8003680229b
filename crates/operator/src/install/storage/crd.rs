//! A CRD as the cluster has it, and what it says about versions.

use crate::{Operator, install::error::InstallError, registration::crd_name};
use data_encoding::BASE64;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceDefinition, CustomResourceDefinitionVersion,
};
use kube::{
    Api, Client, ResourceExt,
    api::{ApiResource, GroupVersionKind, Patch, PatchParams},
};
use ring::digest::{SHA256, digest};
use serde_json::{Value, json};
use slipway_core::Kind;

/// The part of a CRD that a patch is for.
#[derive(Clone, Copy)]
pub(super) enum Part {
    Main,
    Status,
}

/// The cluster's CRD of one of the operator's kinds. It may be another release's.
pub(in crate::install) struct LiveCrd(pub(super) CustomResourceDefinition);

impl Operator {
    /// Each kind that the cluster has a CRD for, with that CRD.
    pub(in crate::install) async fn live_crds(
        &self,
        client: &Client,
    ) -> Result<Vec<(&Kind, LiveCrd)>, InstallError> {
        let mut crds = Vec::new();
        for kind in self.kinds() {
            if let Some(crd) = LiveCrd::get(client, &crd_name(kind)).await? {
                crds.push((kind, crd));
            }
        }
        Ok(crds)
    }
}

impl LiveCrd {
    pub(super) async fn get(client: &Client, name: &str) -> Result<Option<Self>, InstallError> {
        let crd = Api::all(client.clone()).get_opt(name).await;
        Ok(crd.map_err(InstallError::read)?.map(Self))
    }

    /// Sends a merge patch, provided that the CRD's versions are still as they were read. What was
    /// learnt about its objects holds only for those.
    pub(super) async fn patch(
        &self,
        client: &Client,
        part: Part,
        mut patch: Value,
    ) -> Result<Self, InstallError> {
        let api = Api::<CustomResourceDefinition>::all(client.clone());
        let name = self.name();
        let params = PatchParams::default();
        loop {
            let now = Self(api.get(&name).await.map_err(InstallError::read)?);
            if now.0.uid() != self.0.uid()
                || now.0.spec.versions != self.0.spec.versions
                || now.stored_versions() != self.stored_versions()
            {
                return Err(InstallError::CrdChanged(name));
            }

            patch["metadata"]["resourceVersion"] = json!(now.0.resource_version());
            let patch = Patch::Merge(&patch);
            let result = match part {
                Part::Main => api.patch(&name, &params, &patch).await,
                Part::Status => api.patch_status(&name, &params, &patch).await,
            };
            match result {
                Ok(patched) => return Ok(Self(patched)),
                Err(kube::Error::Api(status)) if status.is_conflict() => {}
                Err(error) => {
                    return Err(InstallError::CrdWrite {
                        crd: name,
                        source: Box::new(error),
                    });
                }
            }
        }
    }

    pub(super) fn name(&self) -> String {
        self.0.name_any()
    }

    pub(super) fn versions(&self) -> impl Iterator<Item = &str> {
        let versions = self.0.spec.versions.iter();
        versions.map(|version| version.name.as_str())
    }

    /// The version at which the API server stores what is written.
    pub(super) fn storage_version(&self) -> &str {
        self.storage().map_or("", |version| &version.name)
    }

    /// The versions at which etcd may hold objects.
    pub(super) fn stored_versions(&self) -> &[String] {
        match &self.0.status {
            Some(status) => status.stored_versions.as_deref().unwrap_or_default(),
            None => &[],
        }
    }

    /// Whether etcd may hold objects at another version than this one.
    pub(super) fn stores_other_than(&self, version: &str) -> bool {
        let mut stored_versions = self.stored_versions().iter();
        stored_versions.any(|stored| stored != version)
    }

    pub(super) fn has_status(&self) -> bool {
        self.storage()
            .and_then(|version| version.subresources.as_ref())
            .is_some_and(|subresources| subresources.status.is_some())
    }

    pub(super) fn api_version(&self, version: &str) -> String {
        format!("{}/{version}", self.0.spec.group)
    }

    pub(super) fn resource(&self, version: &str) -> ApiResource {
        let spec = &self.0.spec;
        let kind = GroupVersionKind::gvk(&spec.group, version, &spec.names.kind);
        ApiResource::from_gvk_with_plural(&kind, &spec.names.plural)
    }

    /// The `storageVersionHash` that discovery shows once the API server has seen this CRD.
    pub(super) fn storage_version_hash(&self) -> String {
        let api_version = self.api_version(self.storage_version());
        storage_version_hash(&api_version, &self.0.spec.names.kind)
    }

    fn storage(&self) -> Option<&CustomResourceDefinitionVersion> {
        self.0.spec.versions.iter().find(|version| version.storage)
    }
}

fn storage_version_hash(api_version: &str, kind: &str) -> String {
    let hash = digest(&SHA256, format!("{api_version}/{kind}").as_bytes());
    BASE64.encode(&hash.as_ref()[..8])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hash_is_the_one_that_discovery_shows() {
        assert_eq!(
            storage_version_hash("apps/v1", "Deployment"),
            "8aSe+NMegvE="
        );
    }
}
