//! Rewrites objects at the stored version, and then trims `status.storedVersions`.

use super::{
    change::StorageChange,
    crd::{LiveCrd, Part},
    retry::{Retry, is_transient, wait_for_other_api_servers},
    sweep::{Selection, Sweep},
};
use crate::{
    Operator, describe,
    install::error::InstallError,
    migration::{MigrationCheck, pending_migration},
    registration::crd_name,
};
use kube::Client;
use serde_json::json;
use slipway_core::Kind;
use std::time::Duration;

impl Operator {
    /// The names of the CRDs whose objects may be stored at an earlier stored version, and so wait
    /// for [`rewrite_objects`](Self::rewrite_objects).
    pub async fn pending_rewrites(&self, client: &Client) -> Result<Vec<String>, InstallError> {
        let names: Vec<String> = self.kinds().map(crd_name).collect();
        let crds = crds_to_rewrite(client, &names).await?;
        Ok(crds.iter().map(LiveCrd::name).collect())
    }

    /// Finishes a change of the stored version: stores every object at it, and then removes all
    /// other versions from the CRD's `status.storedVersions`, so that a release can retire them.
    ///
    /// Call it after [`install`](Self::install) and [`await_ready`](Self::await_ready). It does
    /// nothing unless a stored version has changed. Clients can go on writing, and an object keeps
    /// its content, its generation and its `managedFields`. It is safe to cancel and to call again.
    ///
    /// It retries errors that may pass, calls `on_wait` with each, and gives up after `timeout`
    /// without progress. `report` is called as each CRD is finished.
    ///
    /// The future borrows nothing, so the operator can be [run](Self::run) meanwhile.
    pub fn rewrite_objects<W: FnMut(&str), R: FnMut(StorageChange)>(
        &self,
        client: &Client,
        timeout: Duration,
        on_wait: W,
        report: R,
    ) -> impl Future<Output = Result<(), InstallError>> + use<W, R> {
        let rewriter = Rewriter {
            client: client.clone(),
            crd_names: self.kinds().map(crd_name).collect(),
            migration: MigrationCheck::new(self),
        };
        rewriter.run(Retry::new(timeout, on_wait), report)
    }

    /// Repairs the objects whose `managedFields` name a version that their CRD lacks. Server-side
    /// apply fails on those.
    ///
    /// There are none unless a version was removed without
    /// [`retire_versions`](Self::retire_versions). The arguments are those of
    /// [`rewrite_objects`](Self::rewrite_objects).
    pub async fn repair_managed_fields(
        &self,
        client: &Client,
        timeout: Duration,
        on_wait: impl FnMut(&str),
        mut report: impl FnMut(StorageChange),
    ) -> Result<(), InstallError> {
        InstallError::unless_migrated(pending_migration(self, client).await)?;
        let mut retry = Retry::new(timeout, on_wait);
        for (_kind, crd) in self.live_crds(client).await? {
            let mut sweep = Sweep::new(client, &crd, &[], Selection::WithRetiredEntries);
            sweep.run(&mut retry).await?;
            if let Some(change) = sweep.relabelled() {
                report(change);
            }
        }
        Ok(())
    }
}

struct Rewriter {
    client: Client,
    crd_names: Vec<String>,
    migration: MigrationCheck,
}

impl Rewriter {
    async fn run(
        self,
        mut retry: Retry<impl FnMut(&str)>,
        mut report: impl FnMut(StorageChange),
    ) -> Result<(), InstallError> {
        let crds = crds_to_rewrite(&self.client, &self.crd_names).await?;
        if crds.is_empty() {
            return Ok(());
        }
        // A predecessor's objects need more than a rewrite, and `storedVersions` is how a
        // migration knows of them.
        InstallError::unless_migrated(self.migration.find(&self.client).await)?;

        retry.note_progress();
        for crd in &crds {
            self.await_storage_version(crd, &mut retry).await?;
        }
        wait_for_other_api_servers().await;

        for crd in &crds {
            let mut sweep = Sweep::new(&self.client, crd, &[], Selection::All);
            sweep.run(&mut retry).await?;
            // A slow write that began before the CRD changed may have landed behind the first run.
            sweep.run(&mut retry).await?;
            self.trim_stored_versions(crd).await?;

            report(StorageChange::Rewritten {
                crd: crd.name(),
                version: crd.storage_version().to_owned(),
                objects: sweep.written(),
            });
            if let Some(change) = sweep.relabelled() {
                report(change);
            }
        }
        Ok(())
    }

    /// Until the API server has seen the change of the CRD, a write succeeds, and stores the object
    /// at the old version.
    async fn await_storage_version(
        &self,
        crd: &LiveCrd,
        retry: &mut Retry<impl FnMut(&str)>,
    ) -> Result<(), InstallError> {
        let version = crd.storage_version();
        let resource = crd.resource(version);
        let hash = Some(crd.storage_version_hash());
        loop {
            let discovery = self.client.list_api_group_resources(&resource.api_version);
            let obstacle = match discovery.await {
                Ok(list) => {
                    let mut served = list.resources.iter();
                    let served = served.find(|served| served.name == resource.plural);
                    if served.is_some_and(|served| served.storage_version_hash == hash) {
                        return Ok(());
                    }
                    format!("the API server does not store {version} yet")
                }
                Err(error) if is_transient(&error) => describe(&error),
                Err(error) => return Err(InstallError::read(error)),
            };
            retry.wait(format!("{}: {obstacle}", crd.name())).await?;
        }
    }

    async fn trim_stored_versions(&self, crd: &LiveCrd) -> Result<(), InstallError> {
        let patch = json!({"status": {"storedVersions": [crd.storage_version()]}});
        crd.patch(&self.client, Part::Status, patch).await?;
        Ok(())
    }
}

async fn crds_to_rewrite(client: &Client, names: &[String]) -> Result<Vec<LiveCrd>, InstallError> {
    let mut crds = Vec::new();
    for name in names {
        if let Some(crd) = LiveCrd::get(client, name).await?
            && crd.stores_other_than(crd.storage_version())
        {
            crds.push(crd);
        }
    }
    Ok(crds)
}

/// What would be rewritten once `kind` has replaced the live CRD, as a line for the admin.
pub(in crate::install) fn describe_rewrite(kind: &Kind, crd: &LiveCrd) -> Option<String> {
    let version = kind.versions().next()?;
    crd.stores_other_than(version).then(|| {
        let name = crd.name();
        format!("{name}: would rewrite every object at {version}, and trim storedVersions")
    })
}
