//! What every step of a migration has at hand.

use crate::{
    Error, OldController,
    api::{Api, all},
    object::Resource,
    state,
};
use kube::{Client, Config};
use slipway_core::names::check_subdomain;
use slipway_operator::{KubernetesVersion, MIGRATION_USER, describe, exclusively};
use std::{path::PathBuf, sync::Arc, time::Duration};
use tokio::time::{Instant, sleep};

/// How a migration talks to the person who runs it.
pub trait Console: Send + Sync + 'static {
    /// Shows a line of progress. It may hold text from the cluster's objects.
    fn progress(&self, line: &str);

    /// Asks a question, and says whether the answer was yes. It may block.
    fn confirm(&self, question: &str) -> bool;
}

/// How to migrate.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// Where to write the backup. The default is a dated file in the current folder.
    pub backup: Option<PathBuf>,
    /// Takes the objects from this backup, and not from the cluster.
    pub from_backup: Option<PathBuf>,
    /// The old controllers to stop. A rollback starts them again.
    pub scale_down: Vec<OldController>,
    /// Parts of names, images and commands that give an old controller away, beside those that the operator names.
    pub controller_hints: Vec<String>,
    /// Goes on even if the copies will lack fields. The backup has them.
    pub accept_dropped_fields: bool,
    /// How long the source must be without a write, both before the cut-over and after it.
    pub quiet_period: Duration,
    /// How long to wait for any one thing, such as the webhooks or a quiet source.
    pub timeout: Duration,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            backup: None,
            from_backup: None,
            scale_down: Vec::new(),
            controller_hints: Vec::new(),
            accept_dropped_fields: false,
            quiet_period: Duration::from_secs(5),
            timeout: Duration::from_secs(120),
        }
    }
}

/// The move of one API group in one cluster. Its state is in the cluster, so any process can take it up.
pub struct Migration {
    pub(crate) admin: Api,
    /// The admin, as the one user whom the lock and admission let through.
    pub(crate) migrator: Api,
    pub(crate) group: String,
    pub(crate) options: Options,
    console: Arc<dyn Console>,
}

impl Migration {
    /// Makes no request yet.
    pub fn new(
        mut config: Config,
        group: &str,
        options: Options,
        console: impl Console,
    ) -> Result<Self, Error> {
        if check_subdomain(Default::default(), group).is_some() || !group.contains('.') {
            return Err(Error::Unfit(format!(
                "{group:?} is not the name of an API group, such as cluster.k8s.io"
            )));
        }
        // A watch on a quiet source says nothing for as long as it lasts.
        config.default_retry = false;
        config.read_timeout = None;
        let connect = |config| {
            Client::try_from(config)
                .map(Api)
                .map_err(|error| Error::Unfit(describe(&error)))
        };
        let admin = connect(config.clone())?;
        config.auth_info.impersonate = Some(MIGRATION_USER.to_owned());
        config.auth_info.impersonate_groups = None;
        Ok(Self {
            admin,
            migrator: connect(config)?,
            group: group.to_owned(),
            options,
            console: Arc::new(console),
        })
    }

    /// The name of the state's ConfigMap, the Lease, the lock and the migrator's role.
    pub(crate) fn name(&self) -> String {
        format!("slipway-migration.{}", self.group)
    }

    pub(crate) async fn alone<T>(
        &self,
        work: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        let waiting = |holder: &str| {
            self.say(format!(
                "Waiting to see whether {holder} is still migrating"
            ))
        };
        exclusively(
            self.admin.0.clone(),
            state::NAMESPACE,
            self.name(),
            waiting,
            Box::pin(work),
        )
        .await?
    }

    pub(crate) async fn check_version(&self) -> Result<KubernetesVersion, Error> {
        let version = self.admin.get("/version").await?.unwrap_or_default();
        let way_out = "Upgrade the cluster first, or take `migrate backup` to `migrate run --from-backup` in a newer one";
        version["gitVersion"]
            .as_str()
            .unwrap_or_default()
            .parse()
            .map_err(|error| Error::Unfit(format!("{error}. {way_out}")))
    }

    pub(crate) fn say(&self, line: impl AsRef<str>) {
        self.console.progress(line.as_ref());
    }

    /// The Lease goes on being renewed meanwhile.
    pub(crate) async fn confirm(
        &self,
        question: String,
        otherwise: &'static str,
    ) -> Result<(), Error> {
        let console = self.console.clone();
        let is_yes = tokio::task::spawn_blocking(move || console.confirm(&question))
            .await
            .unwrap_or(false);
        if is_yes {
            Ok(())
        } else {
            Err(Error::Declined(otherwise))
        }
    }

    /// Tries until `attempt` succeeds. On giving up, its last error is the reason.
    pub(crate) async fn until<T>(
        &self,
        what: &str,
        attempt: impl AsyncFn() -> Result<T, Error>,
    ) -> Result<T, Error> {
        let started = Instant::now();
        loop {
            match attempt().await {
                Err(_) if started.elapsed() < self.options.timeout => {
                    sleep(Duration::from_millis(200)).await
                }
                result => {
                    return result.map_err(|error| Error::Timeout(format!("{what}: {error}")));
                }
            }
        }
    }

    /// Lists a little of each kind until that works, which also has the API server build the kind's caches.
    pub(crate) async fn await_served(&self, kinds: &[Resource]) -> Result<(), Error> {
        let waits = kinds.iter().map(async |kind| {
            let url = kind.url("") + "?limit=1";
            let list = async || {
                self.admin
                    .get(&url)
                    .await?
                    .ok_or(Error::Unfit("not found".to_owned()))
            };
            self.until(
                &format!("{} to be served at {}", kind.kind, kind.version),
                list,
            )
            .await
        });
        all(waits).await.map(drop)
    }
}
