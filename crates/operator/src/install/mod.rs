//! Puts an operator into a cluster, and takes it out again.

mod downgrade;
mod installed;
mod leftovers;
mod readiness;
mod removal;

pub use installed::Installed;

use crate::{Installation, InstallationError, Operator, messages::program_name};
use kube::Client;
use serde_json::Value;
use slipway_apply::{Applied, Applier, ApplyError, Difference, Options};

/// Why an install or an uninstall stopped. Either can be run again.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum InstallError {
    /// The cluster could not be read.
    #[error("cannot read the cluster")]
    Read(#[source] Box<dyn std::error::Error + Send + Sync>),
    /// The cluster's version is not supported.
    #[error(transparent)]
    Unsupported(#[from] InstallationError),
    /// The group's objects are somewhere that an install would hide or damage.
    #[error("{0}, so nothing was installed. See `{name} migrate plan`, and install with `{name} migrate run`", name = program_name())]
    #[non_exhaustive]
    NeedsMigration(String),
    /// The cluster has a later release, whose data this one could drop.
    #[error(
        "this is a downgrade, so nothing was installed: {0}. Export the objects, then pass --allow-downgrade"
    )]
    #[non_exhaustive]
    Downgrade(String),
    /// An uninstall would lose something.
    #[error("{0}. Delete them first. Nothing was removed")]
    #[non_exhaustive]
    InUse(String),
    /// The CRDs hold a migration's copies, which only its rollback can remove safely.
    #[error("a migration is under way; use `{} migrate rollback`", program_name())]
    MidMigration,
    /// An object could not be written or deleted.
    #[error("{object}")]
    #[non_exhaustive]
    Object {
        /// Its kind and name.
        object: String,
        /// What went wrong.
        source: ApplyError,
    },
    /// Everything is installed, and the manager does not serve yet.
    #[error("it is installed, but the webhooks do not answer: {0}")]
    #[non_exhaustive]
    NotReady(String),
    /// Objects outlast their deleted CRD.
    #[error("gave up waiting: {0}")]
    #[non_exhaustive]
    Held(String),
}

impl InstallError {
    fn read(error: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self::Read(error.into())
    }

    /// It also tells the warnings that came with the failure.
    fn of_write(object: &Value, source: ApplyError, applier: &Applier) -> Self {
        let warnings: String = applier
            .take_warnings()
            .iter()
            .map(|warning| format!(" (warning: {warning})"))
            .collect();
        Self::Object {
            object: format!(
                "{} {}{warnings}",
                object["kind"], object["metadata"]["name"]
            ),
            source,
        }
    }

    fn of(object: &Value, source: ApplyError) -> Self {
        Self::Object {
            object: format!("{} {}", object["kind"], object["metadata"]["name"]),
            source,
        }
    }
}

/// What an install would change.
#[derive(Debug)]
#[non_exhaustive]
pub struct Preview {
    /// Each object of the installation, as it is and as it would be.
    pub differences: Vec<Difference>,
    /// The objects of an earlier installation that would be deleted.
    pub deletions: Vec<Value>,
}

impl Operator {
    /// Applies the manifests that fit the server's version, and deletes what only an earlier installation had.
    ///
    /// Over an older release's, it is the upgrade. It refuses a downgrade, unless the installation
    /// [allows one](Installation::allowing_downgrade).
    pub async fn install(
        &self,
        client: &Client,
        installation: Installation,
        mut report: impl FnMut(Applied),
    ) -> Result<(), InstallError> {
        let installation = self.check_install(client, installation).await?;
        let applier = self.installer(client).await?;
        let manifests = self.manifests(&installation);
        // Asked first, since the apply overwrites the record of where the earlier installation is.
        let leftovers = self.leftovers(client, &applier, &installation).await?;
        for (object, outcome) in manifests.iter().zip(applier.apply(&manifests).await) {
            match outcome {
                Err(ApplyError::Skipped) => {}
                outcome => report(
                    outcome.map_err(|error| InstallError::of_write(object, error, &applier))?,
                ),
            }
        }
        delete(&applier, &leftovers, &mut report).await
    }

    /// What [`install`](Self::install) would do, or why it would refuse. It changes nothing.
    pub async fn preview_install(
        &self,
        client: &Client,
        installation: Installation,
    ) -> Result<Preview, InstallError> {
        let installation = self.check_install(client, installation).await?;
        let applier = self.installer(client).await?;
        let manifests = self.manifests(&installation);
        let mut differences = Vec::new();
        for (object, outcome) in manifests.iter().zip(applier.diff(&manifests).await) {
            match outcome {
                Err(ApplyError::Skipped) => {}
                outcome => differences.push(
                    outcome.map_err(|error| InstallError::of_write(object, error, &applier))?,
                ),
            }
        }
        Ok(Preview {
            differences,
            deletions: self.leftovers(client, &applier, &installation).await?,
        })
    }

    /// Returns the installation fitted to the server, unless something forbids it.
    async fn check_install(
        &self,
        client: &Client,
        installation: Installation,
    ) -> Result<Installation, InstallError> {
        let installation = installation.for_server(client).await?;
        if let Some(reason) = self
            .signs()
            .find(client)
            .await
            .map_err(InstallError::read)?
        {
            return Err(InstallError::NeedsMigration(reason));
        }
        if !installation.allows_downgrade() {
            let installed = self
                .installed_crds(client)
                .await
                .map_err(InstallError::read)?;
            if let Some(reason) = self.downgrade_from(&installed, &installation) {
                return Err(InstallError::Downgrade(reason));
            }
        }
        // Half an installation would leave the managers waiting for a certificate that nothing issues.
        let applier = self.installer(client).await?;
        for object in self.manifests(&installation) {
            if let Err(error @ ApplyError::UnknownKind { .. }) = applier.get(&object).await {
                return Err(InstallError::of(&object, error));
            }
        }
        Ok(installation)
    }

    fn install_manager(&self) -> String {
        format!("{}-install", self.name)
    }

    /// Applies as [`install`](Self::install) does, so that a later install owns the fields.
    #[doc(hidden)]
    pub async fn installer(&self, client: &Client) -> Result<Applier, InstallError> {
        let mut options = Options::new(&self.install_manager());
        options.force_conflicts = true;
        options.report_changes = true;
        options.stop_on_error = true;
        Applier::connect(client.clone(), options)
            .await
            .map_err(InstallError::read)
    }
}

impl Installation {
    /// Fits it to the version that the server reports.
    pub async fn for_server(self, client: &Client) -> Result<Self, InstallError> {
        let version = client
            .apiserver_version()
            .await
            .map_err(InstallError::read)?
            .git_version;
        Ok(self.for_kubernetes(version.parse()?))
    }
}

/// Deletes those of the objects that exist, in their order.
async fn delete(
    applier: &Applier,
    objects: &[Value],
    report: &mut impl FnMut(Applied),
) -> Result<(), InstallError> {
    for object in objects {
        for outcome in applier.delete(std::slice::from_ref(object)).await {
            match outcome {
                Err(error) if error.is_absent() => {}
                outcome => {
                    report(outcome.map_err(|error| InstallError::of_write(object, error, applier))?)
                }
            }
        }
    }
    Ok(())
}
