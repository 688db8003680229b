//! Installs or upgrades an operator, or previews what that would change.

use super::{applier::delete_in_order, error::InstallError};
use crate::migration::pending_migration;
use crate::{Installation, Operator};
use kube::Client;
use serde_json::Value;
use slipway_apply::{Applied, Applier, ApplyError, Difference};

/// What an install would change, as [`Operator::preview_install`] finds it.
#[derive(Debug)]
#[non_exhaustive]
pub struct Preview {
    /// Each object of the installation, as it is and as it would be. Unchanged ones are included.
    pub differences: Vec<Difference>,
    /// The objects of an earlier installation that would be deleted.
    pub deletions: Vec<Value>,
}

/// An install that has passed its checks.
struct Plan {
    applier: Applier,
    manifests: Vec<Value>,
    /// The objects that only the earlier installation has. They must be found before anything is
    /// applied, because that overwrites the record of the earlier installation's namespace.
    leftovers: Vec<Value>,
}

impl Operator {
    /// Installs or upgrades the operator. `report` is called for each object applied or deleted.
    ///
    /// It applies the manifests that fit the server's version, and then deletes the objects that
    /// only an earlier installation had. It does not wait for the manager: see
    /// [`await_ready`](Self::await_ready).
    ///
    /// It changes nothing if the cluster needs a migration, or if this would be a downgrade that
    /// the installation does not [allow](Installation::allowing_downgrade).
    pub async fn install(
        &self,
        client: &Client,
        installation: Installation,
        mut report: impl FnMut(Applied),
    ) -> Result<(), InstallError> {
        let plan = self.plan_install(client, installation).await?;

        let outcomes = plan.applier.apply(&plan.manifests).await;
        for (object, outcome) in plan.manifests.iter().zip(outcomes) {
            match outcome {
                Ok(applied) => report(applied),
                // Another object failed, and its error is the one to return.
                Err(ApplyError::Skipped) => {}
                Err(error) => return Err(InstallError::write_failed(object, error, &plan.applier)),
            }
        }
        delete_in_order(&plan.applier, &plan.leftovers, &mut report).await
    }

    /// Finds what [`install`](Self::install) would do, or why it would refuse. It changes nothing.
    pub async fn preview_install(
        &self,
        client: &Client,
        installation: Installation,
    ) -> Result<Preview, InstallError> {
        let plan = self.plan_install(client, installation).await?;

        let mut differences = Vec::new();
        let outcomes = plan.applier.diff(&plan.manifests).await;
        for (object, outcome) in plan.manifests.iter().zip(outcomes) {
            match outcome {
                Ok(difference) => differences.push(difference),
                Err(ApplyError::Skipped) => {}
                Err(error) => return Err(InstallError::write_failed(object, error, &plan.applier)),
            }
        }
        Ok(Preview {
            differences,
            deletions: plan.leftovers,
        })
    }

    async fn plan_install(
        &self,
        client: &Client,
        installation: Installation,
    ) -> Result<Plan, InstallError> {
        let installation = installation.for_server(client).await?;
        self.check_no_migration_needed(client).await?;
        if !installation.allows_downgrade() {
            self.check_no_downgrade(client, &installation).await?;
        }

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
        })
    }

    async fn check_no_migration_needed(&self, client: &Client) -> Result<(), InstallError> {
        let reason = pending_migration(self, client).await;
        match reason.map_err(InstallError::read)? {
            Some(reason) => Err(InstallError::NeedsMigration(reason)),
            None => Ok(()),
        }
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
