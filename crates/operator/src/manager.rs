//! Runs an operator's webhooks and controllers in one process.

use crate::{
    Context, Operator,
    certificates::{CertificateRotator, ServingCertificate, crypto},
    client::connect,
    control::Runner,
    endpoints,
    hold::Hold,
    leader::{Elector, LeaseDeadline},
    metrics::Metrics,
    overlap::{Overlap, Scope},
    webhook::{Routes, Server},
};
use kube::{Client, Config};
use std::{future::pending, io, path::PathBuf, sync::Arc, time::Duration};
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
    /// Whether controllers wait for a Lease, so that no two managers act at once. It is on by default.
    pub leader_elect: bool,
    /// The controllers to run, by [`Operator::controller_names`]. `None` runs all.
    pub controllers: Option<Vec<String>>,
    /// The one namespace whose objects the controllers serve, under a Lease of its own. The webhooks serve all.
    ///
    /// Such a manager gives way to one that serves every namespace.
    pub watch_namespace: Option<String>,
    /// A folder with `tls.crt` and `tls.key` to serve. The manager then issues nothing, and writes no `caBundle`.
    pub cert_dir: Option<PathBuf>,
    /// How long to go on taking webhook calls once asked to stop. The default is 5 s in a Pod, whose Service is slow to
    /// drop it, and none elsewhere.
    pub shutdown_delay: Duration,
}

impl Default for ManagerOptions {
    fn default() -> Self {
        Self {
            webhook_bind_address: ":9443".to_owned(),
            metrics_bind_address: Some(":8080".to_owned()),
            health_probe_bind_address: Some(":8081".to_owned()),
            leader_elect: true,
            controllers: None,
            watch_namespace: None,
            cert_dir: None,
            shutdown_delay: Duration::from_secs(
                if std::env::var_os("KUBERNETES_SERVICE_HOST").is_some() {
                    5
                } else {
                    0
                },
            ),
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
    /// It gave way to a manager of every namespace, which has now stopped. Controllers start only once in a process.
    #[error("the manager that served every namespace has stopped; start this one again")]
    Superseded,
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
        config: Config,
        options: ManagerOptions,
        shutdown: impl Future<Output = ()>,
    ) -> Result<(), ManagerError> {
        self.keep_controllers(options.controllers.as_deref())?;
        // kube takes the process's default, and would install one otherwise. A program's own choice stands.
        Arc::unwrap_or_clone(crypto()).install_default().ok();
        let unusable = |error| ManagerError::Client(Box::new(error));
        // Certificates and the Lease itself are written by every replica, so this client goes by no Lease.
        let client = connect(config.clone(), LeaseDeadline::default()).map_err(unusable)?;
        let metrics = Arc::new(Metrics::new());
        let certificate = Arc::new(ServingCertificate::new(options.cert_dir.clone()));
        let (announce, namespace) = watch::channel(None);
        let stop = CancellationToken::new();
        let _stop_on_return = stop.clone().drop_guard();

        // The order matters: probes, webhooks, caches, leader election, controllers.
        let mut parts = JoinSet::new();
        if let Some(address) = &options.health_probe_bind_address {
            parts.spawn(endpoints::serve_probes(
                bind("health-probe-bind-address", address).await?,
                namespace.clone(),
            ));
        }
        if let Some(address) = &options.metrics_bind_address {
            parts.spawn(endpoints::serve_metrics(
                bind("metrics-bind-address", address).await?,
                metrics.clone(),
            ));
        }
        let listener = bind("webhook-bind-address", &options.webhook_bind_address).await?;
        let server = Server::new(
            certificate.clone(),
            Routes::new(&self, &client, metrics.clone()),
        );
        let server = server.map_err(|error| ManagerError::Tls(error.into()))?;
        let leaving = server.leaving.clone();
        let mut webhooks = tokio::spawn(server.serve(listener, stop.clone()));
        parts.spawn(
            CertificateRotator::new(client.clone(), &self, certificate.clone(), announce).run(),
        );

        let context = Context::new(
            config,
            &self,
            options.watch_namespace.clone(),
            metrics,
            stop.child_token(),
        );
        let context = context.map_err(unusable)?;
        let scope = Scope {
            cluster_lease: self.manager_name(),
            watched_namespace: options.watch_namespace,
        };
        let scope = options.leader_elect.then_some(scope);
        self.export_gauges(&context, certificate, scope.as_ref().map(Scope::lease));
        let mut elector = None;
        let result = tokio::select! {
            () = shutdown => Ok(()),
            error = self.control(&context, client, namespace, scope, &mut elector) => Err(error),
            _ = &mut webhooks => return Err(ManagerError::Crashed),
            _ = parts.join_next() => Err(ManagerError::Crashed),
        };
        info!("stopping");
        leaving.cancel();
        context.stop();
        if let Some(elector) = elector {
            elector.release().await;
        }
        if result.is_ok() {
            tokio::time::sleep(options.shutdown_delay).await;
        }
        stop.cancel();
        webhooks
            .await
            .map_err(|_| ManagerError::Crashed)
            .and(result)
    }

    fn export_gauges(
        &self,
        context: &Context,
        certificate: Arc<ServingCertificate>,
        lease: Option<String>,
    ) {
        let prefix = self.metric_prefix();
        let metrics = &context.metrics;
        let is_held = context.is_held.subscribe();
        let expiry = move || Vec::from_iter(certificate.expiry().map(|time| (Vec::new(), time)));
        metrics.gauge(
            &format!("{prefix}_webhook_certificate_expiration_timestamp_seconds"),
            "When the certificate expires",
            expiry,
        );
        let held = move || vec![(Vec::new(), (*is_held.borrow()).into())];
        metrics.gauge(
            &format!("{prefix}_controllers_held"),
            "Whether a pause, a migration or a takeover holds the controllers",
            held,
        );
        if let Some(lease) = lease.filter(|_| !self.controller_names().is_empty()) {
            let lease_deadline = context.lease_deadline.clone();
            let leads = move || {
                vec![(
                    vec![("name", lease.clone())],
                    lease_deadline.is_leading().into(),
                )]
            };
            metrics.gauge(
                "leader_election_master_status",
                "Whether this replica leads",
                leads,
            );
        }
    }

    fn keep_controllers(&mut self, wanted: Option<&[String]>) -> Result<(), ManagerError> {
        let (Some(wanted), known) = (wanted, self.controller_names()) else {
            return Ok(());
        };
        if let Some(name) = wanted.iter().find(|name| !known.contains(name)) {
            return Err(ManagerError::UnknownController {
                name: name.clone(),
                known: known.join(", "),
            });
        }
        let unwanted = self
            .registrations
            .iter_mut()
            .filter(|it| !wanted.contains(&it.controller_name()));
        unwanted.for_each(|registration| registration.controller = None);
        Ok(())
    }

    /// Runs the controllers for as long as this process may.
    async fn control(
        &mut self,
        context: &Context,
        lease_client: Client,
        mut announced: watch::Receiver<Option<String>>,
        scope: Option<Scope>,
        elector: &mut Option<Elector>,
    ) -> ManagerError {
        let namespace = announced
            .wait_for(Option::is_some)
            .await
            .ok()
            .and_then(|namespace| namespace.clone());
        let Some(namespace) = namespace else {
            return ManagerError::Crashed;
        };
        if self.controller_names().is_empty() {
            return pending().await;
        }
        // No cache starts before this, so that none can lack what a migration brings.
        let mut hold = Hold::new(context.client().clone(), self.signs());
        context.is_held.send_replace(true);
        hold.until(false).await;
        context.is_held.send_replace(false);
        let prepare = |it: &mut crate::Registration| {
            Some(it.controller.take()?(context, it.controller_name()))
        };
        let runners: Vec<Runner> = self.registrations.iter_mut().filter_map(prepare).collect();

        let Some(scope) = scope else {
            return run_controllers(runners, hold, context).await;
        };
        let elector = elector.insert(Elector::new(
            lease_client.clone(),
            &namespace,
            scope.lease(),
            context.lease_deadline.clone(),
        ));
        let overlap = Overlap::new(lease_client, &namespace, scope);
        tokio::select! {
            error = run_as_leader(elector, overlap, runners, hold, context) => error,
            _ = announced.changed() => ManagerError::Moved,
        }
    }
}

async fn run_as_leader(
    elector: &mut Elector,
    mut overlap: Overlap,
    runners: Vec<Runner>,
    mut hold: Hold,
    context: &Context,
) -> ManagerError {
    let stand_by = async {
        context.caches_synced().await;
        if overlap.gives_way() {
            overlap.ended().await;
        }
        elector.acquire().await;
    };
    tokio::select! {
        () = stand_by => {}
        () = hold.govern(context) => return ManagerError::Crashed,
    }
    let error = tokio::select! {
        () = elector.hold() => ManagerError::LostLease,
        error = lead(&mut overlap, runners, hold, context) => error,
    };
    if matches!(error, ManagerError::Superseded) {
        info!("another manager serves every namespace now, so this one serves only the webhooks");
        context.stop();
        elector.release().await;
        overlap.ended().await;
    }
    error
}

/// Runs the controllers once no other manager works in their namespaces.
async fn lead(
    overlap: &mut Overlap,
    runners: Vec<Runner>,
    mut hold: Hold,
    context: &Context,
) -> ManagerError {
    context.is_held.send_replace(true);
    let work = async {
        // A watch that has fallen behind would hide a pause, or the last leader's writes, which would be made again.
        hold.catch_up(context).await;
        run_controllers(runners, hold, context).await
    };
    if !overlap.gives_way() {
        overlap.ended().await;
        return work.await;
    }
    if overlap.held_lease().await.is_some() {
        return ManagerError::Superseded;
    }
    tokio::select! {
        error = work => error,
        () = overlap.begun() => ManagerError::Superseded,
    }
}

async fn run_controllers(runners: Vec<Runner>, mut hold: Hold, context: &Context) -> ManagerError {
    let run = async {
        context.caches_synced().await;
        info!(count = runners.len(), "controllers started");
        JoinSet::from_iter(runners).join_next().await;
    };
    tokio::select! {
        () = run => ManagerError::Crashed,
        () = hold.govern(context) => ManagerError::Crashed,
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
    let listener = listener.map_err(|source| ManagerError::Bind {
        flag,
        address: address.to_owned(),
        source,
    })?;
    info!(flag, address, "listening");
    Ok(listener)
}
