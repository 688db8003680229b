//! The parts that a run and a rollback are both made of.

use crate::{
    api::Api,
    api_service::ApiServiceSwitch,
    backup::BackupWriter,
    console::Console,
    dependents::Dependents,
    destination::Destination,
    error::{Error, InputError},
    inventory::Inventory,
    lock::WriteLock,
    names::MIGRATION_USER,
    options::Options,
    parity::ParityCheck,
    plan::Planner,
    reattach::Reattacher,
    scaler::Scaler,
    state::StateStore,
    storage_version::StorageRewriter,
    translate::Translators,
};
use kube::Config;
use slipway_core::{Path, names::check_subdomain};
use std::{sync::Arc, time::Duration};
use tokio::time::sleep;

/// The clients, the settings and the helpers for one API group in one cluster.
///
/// Only the code that puts steps in order, in `run` and `rollback`, takes a whole context. Each
/// step takes just the parts that it uses.
pub(crate) struct Context {
    pub(crate) group: String,
    pub(crate) options: Options,
    pub(crate) console: Arc<dyn Console>,
    /// Makes requests as the user who runs the migration.
    pub(crate) admin: Api,
    /// Makes requests as [`MIGRATION_USER`], who alone passes the write lock.
    ///
    /// An operator's admission skips this user's writes only while the kind's CRD has the migration
    /// annotation. So annotate a CRD before writing its objects through this client. The write
    /// lock's dry runs are the exception, since they count a refusal by admission as success.
    pub(crate) migrator: Api,
    pub(crate) store: StateStore,
    pub(crate) inventory: Inventory,
    pub(crate) backups: BackupWriter,
    pub(crate) lock: WriteLock,
    pub(crate) dependents: Dependents,
    pub(crate) scaler: Scaler,
    pub(crate) parity_check: Option<Box<dyn ParityCheck>>,
}

impl Context {
    pub(crate) fn new(
        mut config: Config,
        group: &str,
        options: Options,
        console: Arc<dyn Console>,
    ) -> Result<Self, Error> {
        if check_subdomain(Path::default(), group).is_some() || !group.contains('.') {
            let group = group.to_owned();
            return Err(InputError::Group { group }.into());
        }

        // `Api` does its own retrying.
        config.default_retry = false;
        // A watch on a quiet source sends nothing, and must not time out for that.
        config.read_timeout = None;
        let admin = Api::connect(config.clone())?;

        config.auth_info.impersonate = Some(MIGRATION_USER.to_owned());
        config.auth_info.impersonate_groups = None;
        let migrator = Api::connect(config)?;

        Ok(Self {
            store: StateStore::new(admin.clone(), group),
            inventory: Inventory::new(admin.clone(), group),
            backups: BackupWriter::new(group, options.backup.clone(), console.clone()),
            lock: WriteLock::new(admin.clone(), migrator.clone(), group, options.timeout),
            dependents: Dependents::new(admin.clone(), group, console.clone()),
            scaler: Scaler::new(admin.clone(), console.clone(), options.timeout),
            parity_check: None,
            group: group.to_owned(),
            options,
            console,
            admin,
            migrator,
        })
    }

    /// Shows a line of progress.
    pub(crate) fn progress(&self, line: &str) {
        self.console.progress(line);
    }

    /// How long to give every API server for a change whose effect cannot be seen.
    pub(crate) fn settling_time(&self) -> Duration {
        let period = self.options.quiet_period;
        period.clamp(Duration::from_secs(1), Duration::from_secs(5))
    }

    /// Lets the CRDs answer again, and waits until parked references may come back. None may while
    /// any API server still routes to the old server.
    pub(crate) async fn route_back_to_crds(
        &self,
        switch: &ApiServiceSwitch<'_>,
    ) -> Result<(), Error> {
        switch.route_to_crds().await?;
        sleep(self.settling_time()).await;
        Ok(())
    }

    pub(crate) fn planner<'a>(&'a self, destination: &'a Destination) -> Planner<'a> {
        Planner {
            api: &self.admin,
            dependents: &self.dependents,
            group: &self.group,
            options: &self.options,
            destination,
            parity_check: self.parity_check.as_deref(),
        }
    }

    pub(crate) fn reattacher(&self) -> Reattacher<'_> {
        Reattacher {
            admin: &self.admin,
            migrator: &self.migrator,
            dependents: &self.dependents,
            group: &self.group,
        }
    }

    pub(crate) fn storage_rewriter<'a>(
        &'a self,
        translators: &'a Translators<'a>,
    ) -> StorageRewriter<'a> {
        StorageRewriter {
            admin: &self.admin,
            migrator: &self.migrator,
            translators,
            timeout: self.options.timeout,
        }
    }
}
