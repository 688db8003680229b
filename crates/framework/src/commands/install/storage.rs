//! The steps of `install` that rewrite objects and retire versions, with what they print.

use crate::{Program, commands::output};
use anyhow::bail;
use kube::Client;
use slipway_operator::{InstallError, Installation, Operator, StorageChange};
use std::time::Duration;

/// How long to try a manager that the admin runs, and may mean to restart only after the install.
const EXTERNAL_MANAGER_TIMEOUT: Duration = Duration::from_secs(5);

pub(super) struct Storage<'a> {
    program: &'a Program,
    operator: &'a Operator,
    client: &'a Client,
    timeout: Duration,
}

impl<'a> Storage<'a> {
    pub(super) fn new(program: &'a Program, client: &'a Client, timeout: Duration) -> Self {
        Self {
            program,
            operator: &program.operator,
            client,
            timeout,
        }
    }

    /// Does all of `install --storage-only`.
    pub(super) async fn update_alone(&self, allow_downgrade: bool) -> anyhow::Result<()> {
        let Some(installed) = self.operator.installed(self.client).await? else {
            bail!("{} is not installed in this cluster", self.operator.name());
        };
        let installation = match &installed.webhook_url {
            Some(url) => Installation::at_url(&installed.namespace, url)?,
            None => Installation::in_pods(&installed.namespace, &self.program.placeholder_image())?,
        };
        let installation = installation
            .of_release(self.program.version)
            .allowing_downgrade(allow_downgrade);

        self.rewrite_once_ready(&installation).await?;
        self.retire(&installation).await?;
        self.operator
            .repair_managed_fields(self.client, self.timeout, report_obstacle, report_change)
            .await?;
        output::progress("Every object is stored at its CRD's stored version.");
        Ok(())
    }

    pub(super) async fn retire(&self, installation: &Installation) -> anyhow::Result<()> {
        self.operator
            .retire_versions(
                self.client,
                installation,
                self.timeout,
                report_obstacle,
                report_change,
            )
            .await?;
        Ok(())
    }

    pub(super) async fn rewrite(&self) -> anyhow::Result<()> {
        Ok(self.rewrite_within(self.timeout).await?)
    }

    /// Waits for the manager only if there is something to rewrite.
    pub(super) async fn rewrite_once_ready(
        &self,
        installation: &Installation,
    ) -> anyhow::Result<()> {
        if self
            .operator
            .pending_rewrites(self.client)
            .await?
            .is_empty()
        {
            return Ok(());
        }
        self.operator
            .await_ready(self.client, installation, self.timeout, report_obstacle)
            .await?;
        self.rewrite().await
    }

    /// Leaves the rewrite for later if no manager that can convert is running.
    pub(super) async fn rewrite_if_possible(&self) -> anyhow::Result<()> {
        match self.rewrite_within(EXTERNAL_MANAGER_TIMEOUT).await {
            Err(InstallError::RewriteTimedOut { .. }) => self.warn_if_pending().await,
            result => Ok(result?),
        }
    }

    pub(super) async fn warn_if_pending(&self) -> anyhow::Result<()> {
        for crd in self.operator.pending_rewrites(self.client).await? {
            output::progress(format_args!(
                "Warning: the objects of {crd} are not yet rewritten at the stored version. \
                 Once this release's manager runs, run `{} install --storage-only`",
                self.program.name
            ));
        }
        Ok(())
    }

    async fn rewrite_within(&self, timeout: Duration) -> Result<(), InstallError> {
        let pending = self.operator.pending_rewrites(self.client).await?;
        if pending.is_empty() {
            return Ok(());
        }
        output::progress(format_args!(
            "Rewriting the objects of {}",
            pending.join(", ")
        ));
        self.operator
            .rewrite_objects(self.client, timeout, report_obstacle, report_change)
            .await
    }
}

pub(super) fn report_obstacle(obstacle: &str) {
    output::progress(format_args!("Waiting: {}", output::plain(obstacle)));
}

fn report_change(change: StorageChange) {
    output::print(change).ok();
}
