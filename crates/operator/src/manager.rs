//! Runs an operator's webhooks and controllers in one process.

use crate::{
    Context, Operator,
    certificates::{Keeper, ServingCertificate},
    control::Runner,
    endpoints,
    hold::Hold,
    leader::Elector,
    metrics::Metrics,
    webhook::{Routes, Server},
};
use kube::{Client, Config};
use std::{future::pending, io, sync::Arc};
use tokio::{net::TcpListener, sync::watch, task::JoinSet};
use tokio_util::sync::CancellationToken;
use tracing::info;

/// How to run a manager. An address is `HOST:PORT`, or `:PORT` for every interface.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ManagerOptions {
    /// Where to serve the webhooks.
    pub webhook_bind_address: String,
    /// Where to serve `/metrics`, if anywhere.
    pub metrics_bind_address: Option<String>,
    /// Where to serve `/healthz` and `/readyz`, if anywhere.
    pub health_probe_bind_address: Option<String>,
    /// Whether controllers wait for a Lease, so that several replicas can run.
    pub leader_elect: bool,
    /// The controllers to run, by [`Operator::controller_names`]. `None` runs all.
    pub controllers: Option<Vec<String>>,
}

impl Default for ManagerOptions {
    fn default() -> Self {
        Self {
            webhook_bind_address: ":9443".to_owned(),
            metrics_bind_address: Some(":8080".to_owned()),
            health_probe_bind_address: Some(":8081".to_owned()),
            leader_elect: false,
            controllers: None,
        }
    }
}

/// Why a manager stopped.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ManagerError {
    /// An address is malformed or in use.
    #[error("cannot listen on {address:?}; change --{flag}")]
    Bind {
        /// The flag that sets the address.
        flag: &'static str,
        /// The address.
        address: String,
        /// The system's reason.
        source: io::Error,
    },
    /// The options name a controller that is not registered.
    #[error("there is no controller {name:?}; --controllers takes {known}")]
    UnknownController {
        /// The name that was given.
        name: String,
        /// The names that exist.
        known: String,
    },
    /// The client configuration is unusable.
    #[error("cannot make a Kubernetes client")]
    Client(#[source] Box<kube::Error>),
    /// TLS could not be set up.
    #[error("cannot set up TLS")]
    Tls(#[source] Box<dyn std::error::Error + Send + Sync>),
    /// Another replica may be leading by now.
    #[error("lost the leader's Lease")]
    LostLease,
    /// The Lease is somewhere else now, so another replica could lead at the same time.
    #[error("the installation moved to another namespace; start the manager again")]
    Moved,
    /// A part that should run for ever ended, which only a panic causes.
    #[error("a part of the manager stopped unexpectedly")]
    Crashed,
}

impl Operator {
    /// Serves until `shutdown` completes, then finishes the webhook calls in flight.
    ///
    /// It may start before the operator is installed, and waits for that. It issues its own certificate for the
    /// address that the webhooks are registered at.
    pub async fn run(
        mut self,
        mut config: Config,
        options: ManagerOptions,
        shutdown: impl Future<Output = ()>,
    ) -> Result<(), ManagerError> {
        self.keep_controllers(options.controllers.as_deref())?;
        config.default_retry = false;
        let client = Client::try_from(config).map_err(|error| ManagerError::Client(Box::new(error)))?;
        let (metrics, certificate) = (Arc::new(Metrics::new()), Arc::new(ServingCertificate::default()));
        let (announce, namespace) = watch::channel(None);
        let stop = CancellationToken::new();
        let _stop_on_return = stop.clone().drop_guard();

        // The order matters: probes, webhooks, caches, leader election, controllers.
        let mut parts = JoinSet::new();
        if let Some(address) = &options.health_probe_bind_address {
            parts.spawn(endpoints::serve_probes(bind("health-probe-bind-address", address).await?, namespace.clone()));
        }
        if let Some(address) = &options.metrics_bind_address {
            parts.spawn(endpoints::serve_metrics(bind("metrics-bind-address", address).await?, metrics.clone()));
        }
        let listener = bind("webhook-bind-address", &options.webhook_bind_address).await?;
        let server = Server::new(certificate.clone(), Routes::new(&self, metrics.clone()));
        let server = server.map_err(|error| ManagerError::Tls(error.into()))?;
        let mut webhooks = tokio::spawn(server.serve(listener, stop.clone()));
        parts.spawn(Keeper::new(client.clone(), &self, certificate, announce).run());

        let context = Context::new(client, &self.field_manager(), metrics, stop.clone());
        let mut elector = None;
        let result = tokio::select! {
            () = shutdown => Ok(()),
            error = self.control(&context, namespace, options.leader_elect, &mut elector) => Err(error),
            _ = &mut webhooks => return Err(ManagerError::Crashed),
            _ = parts.join_next() => Err(ManagerError::Crashed),
        };
        info!("stopping");
        stop.cancel();
        if let Some(elector) = elector {
            elector.release().await;
        }
        webhooks.await.map_err(|_| ManagerError::Crashed).and(result)
    }

    fn keep_controllers(&mut self, wanted: Option<&[String]>) -> Result<(), ManagerError> {
        let (Some(wanted), known) = (wanted, self.controller_names()) else { return Ok(()) };
        if let Some(name) = wanted.iter().find(|name| !known.contains(name)) {
            return Err(ManagerError::UnknownController { name: name.clone(), known: known.join(", ") });
        }
        let unwanted = self.registrations.iter_mut().filter(|it| !wanted.contains(&it.controller_name()));
        unwanted.for_each(|registration| registration.controller = None);
        Ok(())
    }

    /// Runs the controllers for as long as this process may.
    async fn control(
        &mut self,
        context: &Context,
        mut announced: watch::Receiver<Option<String>>,
        leader_elect: bool,
        elector: &mut Option<Elector>,
    ) -> ManagerError {
        let namespace = announced.wait_for(Option::is_some).await.ok().and_then(|namespace| namespace.clone());
        let Some(namespace) = namespace else { return ManagerError::Crashed };
        if self.controller_names().is_empty() {
            return pending().await;
        }
        // No cache starts before this, so that none can lack what a migration brings.
        let mut hold = Hold::new(context.client().clone(), self.signs());
        hold.until(false).await;
        let prepare = |it: &mut crate::Registration| Some(it.controller.take()?(context, it.controller_name()));
        let runners: Vec<Runner> = self.registrations.iter_mut().filter_map(prepare).collect();

        let run = async {
            context.caches_synced().await;
            if leader_elect {
                elector.insert(Elector::new(context.client().clone(), &namespace, self.manager_name())).acquire().await;
            }
            run_controllers(runners, elector.as_mut()).await
        };
        tokio::select! {
            error = run => error,
            () = hold.govern(context) => ManagerError::Crashed,
            _ = announced.changed(), if leader_elect => ManagerError::Moved,
        }
    }
}

async fn run_controllers(runners: Vec<Runner>, elector: Option<&mut Elector>) -> ManagerError {
    info!(count = runners.len(), "controllers started");
    let mut running: JoinSet<()> = runners.into_iter().collect();
    let lead = async {
        match elector {
            Some(elector) => elector.hold().await,
            None => pending().await,
        }
    };
    tokio::select! {
        () = lead => ManagerError::LostLease,
        _ = running.join_next() => ManagerError::Crashed,
    }
}

async fn bind(flag: &'static str, address: &str) -> Result<TcpListener, ManagerError> {
    let listener = match address.strip_prefix(':') {
        // The IPv6 wildcard takes IPv4 too, where the host has IPv6 at all.
        Some(port) => match TcpListener::bind(format!("[::]:{port}")).await {
            Err(_) => TcpListener::bind(format!("0.0.0.0:{port}")).await,
            bound => bound,
        },
        None => TcpListener::bind(address).await,
    };
    let listener = listener.map_err(|source| ManagerError::Bind { flag, address: address.to_owned(), source })?;
    info!(flag, address, "listening");
    Ok(listener)
}
