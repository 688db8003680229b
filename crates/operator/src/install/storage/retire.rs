//! Takes the versions that a release lacks out of the cluster's CRDs, before it is installed.
//!
//! Once a CRD lacks a version that an object's `managedFields` name, every server-side apply to the
//! object fails. Only the installed release can convert those entries, so this runs while its
//! manager still serves.

use super::{
    change::StorageChange,
    crd::{LiveCrd, Part},
    object::Entries,
    owner_references::{Repointing, repoint},
    retry::{Retry, is_transient, wait_for_other_api_servers},
    sweep::{Selection, Sweep},
};
use crate::{Installation, Operator, describe, install::error::InstallError};
use kube::{
    Api, Client,
    api::{DynamicObject, ListParams},
};
use serde_json::{Value, json};
use slipway_apply::is_crd;
use slipway_core::Kind;
use std::time::Duration;

/// The versions that one CRD is to lose.
pub(in crate::install) struct Retirement {
    crd: LiveCrd,
    versions: Vec<String>,
    /// Whether the release has one version, and so no conversion webhook.
    ends_conversion: bool,
}

impl Operator {
    /// What installing would retire. Fails if etcd may hold objects at such a version.
    pub(in crate::install) async fn plan_retirements(
        &self,
        client: &Client,
    ) -> Result<Vec<Retirement>, InstallError> {
        let mut retirements = Vec::new();
        for (kind, crd) in self.live_crds(client).await? {
            retirements.extend(Retirement::plan(kind, crd)?);
        }
        Ok(retirements)
    }
}

impl Retirement {
    fn plan(kind: &Kind, crd: LiveCrd) -> Result<Option<Self>, InstallError> {
        let versions: Vec<String> = crd
            .versions()
            .filter(|version| !kind.versions().any(|ours| ours == *version))
            .map(str::to_owned)
            .collect();

        for version in &versions {
            if version == crd.storage_version() {
                return Err(InstallError::RetiresStoredVersion {
                    crd: crd.name(),
                    version: version.clone(),
                });
            }
            if crd.stored_versions().contains(version) {
                return Err(InstallError::RewritePending {
                    crd: crd.name(),
                    version: version.clone(),
                });
            }
        }
        Ok((!versions.is_empty()).then(|| Self {
            crd,
            versions,
            ends_conversion: kind.versions().count() == 1,
        }))
    }

    /// What it would do, as a line for the admin.
    pub(in crate::install) fn describe(&self) -> String {
        format!(
            "{}: would convert managedFields to {}, and retire {}",
            self.crd.name(),
            self.crd.storage_version(),
            self.versions.join(", ")
        )
    }

    /// The `spec.conversion` that this would remove from the CRD that `manifest` is for.
    pub(in crate::install) fn removed_conversion(&self, manifest: &Value) -> Option<Value> {
        let is_ours = is_crd(manifest) && manifest["metadata"]["name"] == self.crd.name();
        (is_ours && self.ends_conversion).then(|| json!(self.crd.0.spec.conversion))
    }

    /// Keeps clients from adding entries at the retired versions. Conversion to them still works.
    async fn stop_serving(
        &mut self,
        client: &Client,
        retry: &mut Retry<impl FnMut(&str)>,
    ) -> Result<(), InstallError> {
        let mut versions = self.crd.0.spec.versions.clone();
        for version in &mut versions {
            version.served &= !self.versions.contains(&version.name);
        }
        self.change_spec(client, json!({"versions": versions}))
            .await?;

        for version in &self.versions {
            let api = Api::<DynamicObject>::all_with(client.clone(), &self.crd.resource(version));
            loop {
                let obstacle = match api.list_metadata(&ListParams::default().limit(1)).await {
                    Ok(_) => format!("the API server still serves {version}"),
                    Err(kube::Error::Api(status)) if status.code == 404 => break,
                    Err(error) if is_transient(&error) => describe(&error),
                    Err(error) => return Err(InstallError::read(error)),
                };
                let name = self.crd.name();
                retry.wait(format!("{name}: {obstacle}")).await?;
            }
        }
        Ok(())
    }

    async fn remove_versions(&mut self, client: &Client) -> Result<(), InstallError> {
        let mut versions = self.crd.0.spec.versions.clone();
        versions.retain(|version| !self.versions.contains(&version.name));
        let mut spec = json!({"versions": versions});
        // An apply cannot remove the webhook. The manager owns its `caBundle`, which would stay
        // behind and make the CRD invalid.
        if self.ends_conversion {
            spec["conversion"] = json!({"strategy": "None", "webhook": null});
        }
        self.change_spec(client, spec).await
    }

    /// Patches the CRD's spec, and then hands the changed fields back to their field managers.
    /// Otherwise the next apply by Helm or kubectl would conflict with this write.
    async fn change_spec(&mut self, client: &Client, spec: Value) -> Result<(), InstallError> {
        let entries = self.crd.0.metadata.managed_fields.clone();
        let patch = json!({"spec": spec});
        self.crd = self.crd.patch(client, Part::Main, patch).await?;
        if let Some(entries) = entries {
            let patch = json!({"metadata": {"managedFields": entries}});
            self.crd = self.crd.patch(client, Part::Main, patch).await?;
        }
        Ok(())
    }
}

/// Carries out the retirements.
pub(in crate::install) async fn retire(
    client: &Client,
    installation: &Installation,
    mut retirements: Vec<Retirement>,
    timeout: Duration,
    on_wait: impl FnMut(&str),
    mut report: impl FnMut(StorageChange),
) -> Result<(), InstallError> {
    if retirements.is_empty() {
        return Ok(());
    }
    // One object left at a removed version would fail every list, so `storedVersions` is not taken
    // on trust. A downgrade is spared that, since its reason may be a manager that does not work.
    let selection = if installation.allows_downgrade() {
        Selection::WithRetiredEntries
    } else {
        Selection::All
    };
    let mut retry = Retry::new(timeout, on_wait);

    // If an object cannot be written, this finds out while every version is still served.
    let mut sweeps = Vec::new();
    for retirement in &retirements {
        let mut sweep = Sweep::new(client, &retirement.crd, &retirement.versions, selection);
        sweep.run(&mut retry).await?;
        sweeps.push(sweep);
    }

    let repointings: Vec<Repointing> = retirements
        .iter()
        .map(|retirement| Repointing::new(&retirement.crd, &retirement.versions))
        .collect();
    repoint(client, &repointings).await?;

    for retirement in &mut retirements {
        retirement.stop_serving(client, &mut retry).await?;
    }
    wait_for_other_api_servers().await;
    repoint(client, &repointings).await?;

    for (mut retirement, mut sweep) in retirements.into_iter().zip(sweeps) {
        sweep.run(&mut retry).await?;
        retirement.remove_versions(client).await?;
        report(StorageChange::Retired {
            crd: retirement.crd.name(),
            versions: retirement.versions,
            objects: sweep.count(Entries::Converted),
        });
        if let Some(change) = sweep.relabelled() {
            report(change);
        }
    }
    Ok(())
}
