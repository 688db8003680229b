//! An operator at work on a control plane of its own.

use crate::commands::{connection::Connection, logs};
use kube::Client;
use slipway_operator::{Installation, ManagerError, ManagerOptions, Operator};
use slipway_testenv::{ControlPlane, free_port};
use std::{future::pending, time::Duration};
use tokio::task::JoinSet;

type Cause = Box<dyn std::error::Error + Send + Sync>;

const WEBHOOK_PATIENCE: Duration = Duration::from_secs(60);

/// A real API server and garbage collector on loopback, with an operator installed and its manager running.
///
/// The manager has only the rights that an install gives it, so a missing permission shows. Its warnings go to stderr
/// unless a `tracing` subscriber is set already. Dropping this ends it all.
pub struct LocalCluster {
    manager: JoinSet<Result<(), ManagerError>>,
    client: Client,
    control_plane: ControlPlane,
}

/// Why a [`LocalCluster`] did not start, or stopped.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct LocalClusterError(Cause);

impl LocalCluster {
    /// Returns once the webhooks answer. The manager runs on the caller's tokio runtime.
    pub async fn start(operator: Operator) -> Result<Self, LocalClusterError> {
        Self::start_on(
            ControlPlane::start()
                .await
                .map_err(|error| LocalClusterError(error.into()))?,
            operator,
        )
        .await
    }

    /// As [`start`](Self::start), on a control plane that the caller has prepared.
    pub async fn start_on(
        control_plane: ControlPlane,
        operator: Operator,
    ) -> Result<Self, LocalClusterError> {
        logs::start("warn", logs::Format::Text);
        Self::install_and_run(control_plane, operator)
            .await
            .map_err(LocalClusterError)
    }

    /// An administrator's client.
    pub fn client(&self) -> Client {
        self.client.clone()
    }

    /// The control plane, with its kubeconfig and its kubectl.
    pub fn control_plane(&self) -> &ControlPlane {
        &self.control_plane
    }

    /// Returns only if the manager stops.
    pub async fn stopped(&mut self) -> ManagerError {
        self.manager
            .join_next()
            .await
            .and_then(|joined| joined.ok()?.err())
            .unwrap_or(ManagerError::Crashed)
    }

    async fn install_and_run(
        control_plane: ControlPlane,
        operator: Operator,
    ) -> Result<Self, Cause> {
        let mut options = ManagerOptions::default();
        options.webhook_bind_address = format!("127.0.0.1:{}", free_port()?);
        options.metrics_bind_address = None;
        options.health_probe_bind_address = None;
        let client = control_plane.client()?;
        let namespace = operator.default_namespace();
        let installation = Installation::at_url(
            &namespace,
            &format!("https://{}", options.webhook_bind_address),
        )?;
        operator
            .install(&client, installation.clone(), drop)
            .await?;

        let kubeconfig = control_plane
            .service_account_kubeconfig(&namespace, &operator.manager_name())
            .await?;
        let config = Connection {
            kubeconfig: Some(kubeconfig),
            context: None,
        }
        .config()?;
        let ready = operator.await_ready(&client, &installation, WEBHOOK_PATIENCE, |_| ());
        let mut local = Self {
            manager: JoinSet::new(),
            client,
            control_plane,
        };
        local
            .manager
            .spawn(operator.run(config, options, pending()));
        tokio::select! {
            ready = ready => ready?,
            error = local.stopped() => return Err(error.into()),
        }
        local.control_plane.start_controller_manager().await?;
        Ok(local)
    }
}
