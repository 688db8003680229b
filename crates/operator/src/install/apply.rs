//! Installs or upgrades an operator, or previews what that would change.

use super::{
    applier::delete_in_order,
    error::InstallError,
    storage::{Retirement, StorageChange, describe_rewrite, retire},
};
use crate::migration::pending_migration;
use crate::{Installation, Operator};
use kube::Client;
use serde_json::{Value, json};
use slipway_apply::{Applied, Applier, ApplyError, Difference};
use std::time::Duration;

/// How long [`Operator::install`] waits for a manager that it needs to retire a version.
const RETIRE_TIMEOUT: Duration = Duration::from_secs(60);

/// What an install would change, as [`Operator::preview_install`] finds it.
#[derive(Debug)]
#[non_exhaustive]
pub struct Preview {
    /// Each object of the installation, as it is and as it would be. Unchanged ones are included.
    pub differences: Vec<Difference>,
    /// The objects of an earlier installation that would be deleted.
    pub deletions: Vec<Value>,
    /// A line for each CRD that would lose a version, or whose objects would need a rewrite.
    pub storage_changes: Vec<String>,
}

/// An install that has passed its checks.
struct Plan {
    applier: Applier,
    manifests: Vec<Value>,
    /// The objects that only the earlier installation has. They must be found before anything is
    /// applied, because that overwrites the record of the earlier installation's namespace.
    leftovers: Vec<Value>,
    retirements: Vec<Retirement>,
}

impl Plan {
    fn removed_conversion(&self, manifest: &Value) -> Option<Value> {
        let mut retirements = self.retirements.iter();
        retirements.find_map(|retirement| retirement.removed_conversion(manifest))
    }
}

impl Operator {
    /// Installs or upgrades the operator. `report` is called for each object applied or deleted.
    ///
    /// It [retires the versions](Self::retire_versions) that this release lacks, applies the
    /// manifests that fit the server's version, and then deletes the objects that only an earlier
    /// installation had. It does not wait for the manager, so follow it with
    /// [`await_ready`](Self::await_ready) and [`rewrite_objects`](Self::rewrite_objects).
    ///
    /// It changes nothing if the cluster needs a migration, if objects may be stored at a version
    /// that this release lacks, or if this would be a downgrade that the installation does not
    /// [allow](Installation::allowing_downgrade).
    pub async fn install(
        &self,
        client: &Client,
        installation: Installation,
        mut report: impl FnMut(Applied),
    ) -> Result<(), InstallError> {
        let plan = self.plan_install(client, installation.clone()).await?;
        retire(
            client,
            &installation,
            plan.retirements,
            RETIRE_TIMEOUT,
            |_obstacle| {},
            |_change| {},
        )
        .await?;

        // The managers go by the record, and would undo a change to the CRDs that came before it.
        self.update_record(client, &installation).await?;
        let outcomes = plan.applier.apply(&plan.manifests).await;
        for (object, outcome) in plan.manifests.iter().zip(outcomes) {
            match outcome {
                Ok(applied) => report(applied),
                // Another object failed, and its error is the one to return.
                Err(ApplyError::Skipped) => {}
                Err(error) => return Err(InstallError::write_failed(object, error, &plan.applier)),
            }
        }
        // In a first install, there were no CRDs to put it on.
        self.update_record(client, &installation).await?;
        delete_in_order(&plan.applier, &plan.leftovers, &mut report).await
    }

    /// Takes the versions that this release lacks out of the cluster's CRDs, and applies nothing.
    ///
    /// [`install`](Self::install) begins with this, and both refuse for the same reasons. Call it
    /// first to hear what it does, or before another tool applies the manifests.
    ///
    /// The installed release's manager must be running. It converts the entries of `managedFields`
    /// that are at those versions, which would otherwise fail every server-side apply. The other
    /// arguments are those of [`rewrite_objects`](Self::rewrite_objects).
    pub async fn retire_versions(
        &self,
        client: &Client,
        installation: &Installation,
        timeout: Duration,
        on_wait: impl FnMut(&str),
        report: impl FnMut(StorageChange),
    ) -> Result<(), InstallError> {
        // Nearly every install retires nothing, and is spared a second round of checks.
        if let Ok(retirements) = self.plan_retirements(client).await
            && retirements.is_empty()
        {
            return Ok(());
        }
        let plan = self.plan_install(client, installation.clone()).await?;
        retire(
            client,
            installation,
            plan.retirements,
            timeout,
            on_wait,
            report,
        )
        .await
    }

    /// Finds what [`install`](Self::install) would do, or why it would refuse. It changes nothing.
    pub async fn preview_install(
        &self,
        client: &Client,
        installation: Installation,
    ) -> Result<Preview, InstallError> {
        let plan = self.plan_install(client, installation).await?;

        // A dry run cannot remove a conversion webhook, so it leaves it in, and the result is
        // corrected.
        let mut manifests = plan.manifests.clone();
        for manifest in &mut manifests {
            if let Some(conversion) = plan.removed_conversion(manifest) {
                manifest["spec"]["conversion"] = conversion;
            }
        }

        let mut differences = Vec::new();
        let outcomes = plan.applier.diff(&manifests).await;
        for (object, outcome) in manifests.iter().zip(outcomes) {
            match outcome {
                Ok(mut difference) => {
                    if plan.removed_conversion(object).is_some() {
                        difference.merged["spec"]["conversion"] = json!({"strategy": "None"});
                    }
                    differences.push(difference);
                }
                Err(ApplyError::Skipped) => {}
                Err(error) => return Err(InstallError::write_failed(object, error, &plan.applier)),
            }
        }

        let mut storage_changes: Vec<String> =
            plan.retirements.iter().map(Retirement::describe).collect();
        for (kind, crd) in self.live_crds(client).await? {
            storage_changes.extend(describe_rewrite(kind, &crd));
        }
        Ok(Preview {
            differences,
            storage_changes,
            deletions: plan.leftovers,
        })
    }

    async fn plan_install(
        &self,
        client: &Client,
        installation: Installation,
    ) -> Result<Plan, InstallError> {
        let installation = self.fit_to_cluster(client, installation).await?;
        InstallError::unless_migrated(pending_migration(self, client).await)?;
        if !installation.allows_downgrade() {
            self.check_no_downgrade(client, &installation).await?;
        }
        let retirements = self.plan_retirements(client).await?;

        let applier = self.installer(client).await?;
        let manifests = self.manifests(&installation);
        check_kinds_are_served(&applier, &manifests).await?;

        let leftovers = self
            .leftovers(client, &applier, &installation, &manifests)
            .await?;
        Ok(Plan {
            applier,
            manifests,
            leftovers,
            retirements,
        })
    }
}

/// Fails if the server lacks the kind of any object, as it does when cert-manager is missing.
///
/// Finding that out halfway would leave managers waiting for a certificate that nothing issues.
async fn check_kinds_are_served(applier: &Applier, objects: &[Value]) -> Result<(), InstallError> {
    for object in objects {
        if let Err(error @ ApplyError::UnknownKind { .. }) = applier.get(object).await {
            return Err(InstallError::get_failed(object, error));
        }
    }
    Ok(())
}

impl Installation {
    /// Like [`for_kubernetes`](Self::for_kubernetes), with the version that the server reports.
    pub async fn for_server(self, client: &Client) -> Result<Self, InstallError> {
        let info = client
            .apiserver_version()
            .await
            .map_err(InstallError::read)?;
        Ok(self.for_kubernetes(info.git_version.parse()?))
    }
}
