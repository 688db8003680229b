//! Runs an operator on a control plane of its own.

use crate::logs;
use kube::Client;
use slipway_operator::{Installation, ManagerError, ManagerOptions, Operator, kubeconfig};
use slipway_testenv::{ControlPlane, free_port};
use std::{collections::BTreeSet, sync::Arc, time::Duration};
use tokio::{sync::Notify, task::JoinSet};

type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// How long the webhooks get to start answering.
const READY_TIMEOUT: Duration = Duration::from_secs(60);

/// A real API server and garbage collector on loopback, with an operator installed and running.
///
/// The manager has only the rights that an install gives it, so a missing permission fails a test
/// as it would fail in production. Its warnings go to stderr, unless a `tracing` subscriber is set
/// already. Dropping the `LocalCluster` stops the manager and the control plane.
///
/// ```no_run
/// use slipway_framework::{LocalCluster, prelude::*};
///
/// # async fn example(operator: Operator) -> Result<(), Box<dyn std::error::Error>> {
/// let cluster = LocalCluster::start(operator).await?;
/// let version = cluster.client().apiserver_version().await?;
/// println!("testing against Kubernetes {}", version.git_version);
/// # Ok(())
/// # }
/// ```
pub struct LocalCluster {
    /// Holds one task. Unlike a `JoinHandle`, a `JoinSet` aborts its task when it is dropped.
    manager: JoinSet<Result<(), ManagerError>>,
    shutdown: Arc<Notify>,
    client: Client,
    control_plane: ControlPlane,
    leader_elect: bool,
}

/// Why a [`LocalCluster`] did not start, or could not be upgraded.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct LocalClusterError(BoxError);

impl LocalCluster {
    /// Starts a control plane, installs the operator, and returns once its webhooks answer.
    ///
    /// The webhooks run on the caller's tokio runtime, and the controllers on one of their own.
    pub async fn start(operator: Operator) -> Result<Self, LocalClusterError> {
        let control_plane = ControlPlane::start()
            .await
            .map_err(|error| LocalClusterError(error.into()))?;
        Self::start_on(control_plane, operator).await
    }

    /// Like [`start`](Self::start), but on a control plane that the caller has prepared.
    pub async fn start_on(
        control_plane: ControlPlane,
        operator: Operator,
    ) -> Result<Self, LocalClusterError> {
        logs::start("warn", logs::Format::Text);
        Self::install_and_run(control_plane, operator)
            .await
            .map_err(LocalClusterError)
    }

    /// Like [`start_on`](Self::start_on), for a control plane that outlives its managers, and whose
    /// caller makes sure that only one runs at a time.
    ///
    /// There is no leader election, so a manager never waits for the Lease of one that was killed.
    /// None of Kubernetes' own controllers is started.
    pub async fn start_exclusively(
        control_plane: ControlPlane,
        operator: Operator,
    ) -> Result<Self, LocalClusterError> {
        Self::run_manager(control_plane, operator, false)
            .await
            .map_err(LocalClusterError)
    }

    /// Installs another release of the operator, as the `install` command does, and replaces the
    /// manager with that release's.
    ///
    /// If the stored version changes, it returns once the objects are rewritten. If the install is
    /// refused, the last release goes on running.
    pub async fn upgrade(&mut self, operator: Operator) -> Result<(), LocalClusterError> {
        self.replace_operator(operator)
            .await
            .map_err(LocalClusterError)
    }

    /// A client with an administrator's rights.
    pub fn client(&self) -> Client {
        self.client.clone()
    }

    /// The control plane, with its kubeconfig and its kubectl.
    pub fn control_plane(&self) -> &ControlPlane {
        &self.control_plane
    }

    /// Waits for the manager to stop, which a healthy one never does, and returns the reason.
    pub async fn stopped(&mut self) -> ManagerError {
        match self.manager.join_next().await {
            Some(Ok(Err(error))) => error,
            _ => ManagerError::Crashed,
        }
    }

    async fn install_and_run(
        control_plane: ControlPlane,
        operator: Operator,
    ) -> Result<Self, BoxError> {
        let cluster = Self::run_manager(control_plane, operator, true).await?;
        cluster.control_plane.start_controller_manager().await?;
        Ok(cluster)
    }

    /// Installs and runs the operator, with none of Kubernetes' own controllers.
    pub(crate) async fn run_manager(
        mut control_plane: ControlPlane,
        operator: Operator,
        leader_elect: bool,
    ) -> Result<Self, BoxError> {
        let groups: BTreeSet<&str> = operator.kinds().map(|kind| kind.group()).collect();
        for group in groups {
            control_plane.disable_built_in(group).await?;
        }
        let mut cluster = Self {
            manager: JoinSet::new(),
            shutdown: Arc::default(),
            client: control_plane.client()?,
            control_plane,
            leader_elect,
        };
        cluster.replace_operator(operator).await?;
        Ok(cluster)
    }

    async fn replace_operator(&mut self, operator: Operator) -> Result<(), BoxError> {
        let mut options = ManagerOptions::default();
        options.webhook_bind_address = format!("127.0.0.1:{}", free_port()?);
        options.metrics_bind_address = None;
        options.health_probe_bind_address = None;
        options.leader_elect = self.leader_elect;

        let client = self.client();
        let namespace = operator.default_namespace();
        let url = format!("https://{}", options.webhook_bind_address);
        let installation = Installation::at_url(&namespace, &url)?;
        operator
            .install(&client, installation.clone(), |_applied| {})
            .await?;

        // The manager connects as its ServiceAccount, so RBAC applies to it.
        let kubeconfig_path = self
            .control_plane
            .service_account_kubeconfig(&namespace, &operator.manager_name())
            .await?;
        let config = kubeconfig::config(kubeconfig::read(&[kubeconfig_path])?, None)?;

        let ready = operator.await_ready(&client, &installation, READY_TIMEOUT, |_obstacle| {});
        let rewritten =
            operator.rewrite_objects(&client, READY_TIMEOUT, |_obstacle| {}, |_change| {});
        self.stop_manager().await;
        let shutdown = self.shutdown.clone();
        self.manager
            .spawn(operator.run(config, options, async move { shutdown.notified().await }));

        let finished = async {
            ready.await?;
            rewritten.await
        };
        tokio::select! {
            finished = finished => Ok(finished?),
            error = self.stopped() => Err(error.into()),
        }
    }

    /// A manager that is shut down hands over its Lease, so the next one need not wait for it.
    async fn stop_manager(&mut self) {
        self.shutdown.notify_one();
        self.manager.join_next().await;
        self.shutdown = Arc::default();
    }
}
