//! Has the API server store one object again.
//!
//! The write is an empty patch. The API server applies it to the object as it is at that moment, so
//! it cannot undo anybody's write, and it stores the result unless etcd has those very bytes.

use super::{crd::LiveCrd, relabel::relabel, retry::is_transient};
use crate::rewrite::Rewrite;
use kube::{
    Api, Client, ResourceExt,
    api::{ApiResource, DynamicObject, PartialObjectMeta, Patch, PatchParams},
};
use serde_json::{Value, json};
use std::collections::BTreeSet;

/// An object's metadata. The rest may be large, and need not fit any type.
pub(super) type Object = PartialObjectMeta<DynamicObject>;

/// What became of an object's `managedFields`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Entries {
    Kept,
    Converted,
    Relabelled,
}

/// Writes the objects of one CRD.
pub(super) struct ObjectWriter {
    client: Client,
    /// The kind at its stored version.
    resource: ApiResource,
    has_status: bool,
    /// The API versions that an entry of `managedFields` may go on naming.
    lasting_versions: Vec<String>,
}

impl ObjectWriter {
    pub(super) fn new(client: &Client, crd: &LiveCrd, retiring: &[String]) -> Self {
        let lasting_versions = crd
            .versions()
            .filter(|version| !retiring.iter().any(|retired| retired == version))
            .map(|version| crd.api_version(version))
            .collect();
        Self {
            client: client.clone(),
            resource: crd.resource(crd.storage_version()),
            has_status: crd.has_status(),
            lasting_versions,
        }
    }

    pub(super) fn api(&self, namespace: Option<&str>) -> Api<Object> {
        match namespace {
            Some(name) => Api::namespaced_with(self.client.clone(), name, &self.resource),
            None => Api::all_with(self.client.clone(), &self.resource),
        }
    }

    /// The API versions in the object's `managedFields` that the CRD lacks, or is about to.
    pub(super) fn retired_versions(&self, object: &Object) -> BTreeSet<String> {
        let mut versions = entry_versions(object);
        versions.retain(|version| !self.lasting_versions.contains(version));
        versions
    }

    /// Stores the object at the stored version, with no entry at a retired one.
    pub(super) async fn write(&self, object: &Object) -> kube::Result<(Object, Entries)> {
        let retired_versions = self.retired_versions(object);
        if retired_versions.is_empty() {
            return Ok((self.store(object).await?, Entries::Kept));
        }

        let mut object = object.clone();
        for api_version in &retired_versions {
            let version = api_version.rsplit('/').next().unwrap_or_default();
            let rewrite = Rewrite::Retire(version);
            object = self.patch(&object, rewrite, json!({})).await?;
        }
        let unconverted = self.retired_versions(&object);
        if unconverted.is_empty() {
            return Ok((object, Entries::Converted));
        }
        let object = self.relabel(&object, &unconverted).await?;
        Ok((object, Entries::Relabelled))
    }

    /// A write to the status is cheaper, and no rule for the spec can refuse it. But if the API
    /// server fails to convert the object for an entry at another version, it silently drops all
    /// the `managedFields`. Only the mutating webhook can put them back, and it sees no status.
    async fn store(&self, object: &Object) -> kube::Result<Object> {
        let needs_conversion = entry_versions(object)
            .iter()
            .any(|version| *version != self.resource.api_version);
        if self.has_status && !needs_conversion {
            return self
                .patch_status(object, patch_params(Rewrite::Store))
                .await;
        }

        match self.patch(object, Rewrite::Store, json!({})).await {
            // The schema, or somebody else's webhook, refuses what is stored already.
            Err(error) if self.has_status && !is_transient(&error) => {
                let params = patch_params(Rewrite::Store);
                let trial = self.patch_status(object, params.clone().dry_run()).await?;
                if trial.managed_fields().is_empty() {
                    return Err(error);
                }
                self.patch_status(object, params).await
            }
            result => result,
        }
    }

    async fn relabel(&self, object: &Object, versions: &BTreeSet<String>) -> kube::Result<Object> {
        let entries = object.managed_fields().iter().map(|entry| json!(entry));
        let entries = relabel(entries.collect(), versions, &self.resource.api_version);
        let patch = json!({"metadata": {
            "resourceVersion": object.resource_version(),
            "managedFields": entries,
        }});
        self.patch(object, Rewrite::Store, patch).await
    }

    async fn patch(
        &self,
        object: &Object,
        rewrite: Rewrite<'_>,
        patch: Value,
    ) -> kube::Result<Object> {
        let api = self.api(object.metadata.namespace.as_deref());
        let params = patch_params(rewrite);
        api.patch(&object.name_any(), &params, &Patch::Merge(patch))
            .await
    }

    async fn patch_status(&self, object: &Object, params: PatchParams) -> kube::Result<Object> {
        let api = self.api(object.metadata.namespace.as_deref());
        api.patch_status(&object.name_any(), &params, &Patch::Merge(json!({})))
            .await
    }
}

fn patch_params(rewrite: Rewrite<'_>) -> PatchParams {
    PatchParams {
        field_manager: Some(rewrite.field_manager()),
        ..PatchParams::default()
    }
}

fn entry_versions(object: &Object) -> BTreeSet<String> {
    let entries = object.managed_fields().iter();
    entries
        .filter_map(|entry| entry.api_version.clone())
        .collect()
}
