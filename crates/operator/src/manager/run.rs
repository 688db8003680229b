//! A manager's life, from its first listener to its shutdown.

use super::{
    controller_runtime::ControllerRuntime,
    controllers::{Controllers, step_down},
    endpoints,
    error::ManagerError,
    options::ManagerOptions,
    pause::PauseGate,
};
use crate::{
    certificates::{CertificateRotator, ServingCertificate},
    client::{connect, unleased_client},
    control::{Context, ControllerFuture},
    leader::{Elector, LeaseDeadline, Overlap, Scope},
    metrics::{Labels, Metrics},
    operator::Operator,
    stand_aside::Monitor,
    tls,
    webhook::{Routes, Server},
};
use kube::{Client, Config};
use std::{future::pending, sync::Arc};
use tokio::{net::TcpListener, sync::watch, task::JoinSet, time::sleep};
use tokio_util::sync::CancellationToken;
use tracing::info;

impl Operator {
    /// Runs the manager until `shutdown` completes, and then finishes the webhook calls in flight.
    ///
    /// It starts the probes, the webhooks, the caches, leader election and the controllers, in that
    /// order. It may start before the operator is installed, and waits for that. It issues its own
    /// certificate, for the address that the webhooks are registered at.
    ///
    /// The webhooks, the probes and leader election run on the caller's tokio runtime. The
    /// controllers and their caches get a runtime of their own, with 2 to 4 threads, so a reconcile
    /// that blocks cannot stall the rest. Returning does not wait for such a reconcile.
    pub async fn run(
        mut self,
        config: Config,
        options: ManagerOptions,
        shutdown: impl Future<Output = ()>,
    ) -> Result<(), ManagerError> {
        if let Some(wanted) = &options.controllers {
            self.keep_only_controllers(wanted)?;
        }
        tls::install_default_provider();

        // Every replica writes certificates and the Lease, so this client has no Lease deadline.
        let client = unleased_client(config.clone()).map_err(client_error)?;
        let metrics = Arc::new(Metrics::new(self.metric_prefix()));
        let certificate = Arc::new(ServingCertificate::new(options.cert_dir.clone()));
        // The rotator sends the installation's namespace once the webhooks can be reached.
        let (namespace_sender, namespace) = watch::channel(None);
        let stop = CancellationToken::new();
        let _stop_on_return = stop.clone().drop_guard();

        let mut tasks = start_endpoints(&options, &namespace, &metrics).await?;

        let listener = bind("webhook-bind-address", &options.webhook_bind_address).await?;
        let routes = Routes::new(&self, &client, metrics.clone());
        let server = Server::new(certificate.clone(), routes)
            .map_err(|error| ManagerError::Tls(error.into()))?;
        let draining = server.draining.clone();
        let mut webhooks = tokio::spawn(server.serve(listener, stop.clone()));
        let rotator =
            CertificateRotator::new(client.clone(), &self, certificate.clone(), namespace_sender);
        tasks.spawn(rotator.run());
        if let Some(stand_aside) = &self.stand_aside {
            let monitor = Monitor {
                client: client.clone(),
                stand_aside: stand_aside.clone(),
                older_version: self.older_version.clone().unwrap_or_default(),
                crd_names: self.predecessor_crds(),
            };
            tasks.spawn(monitor.run());
        }

        let mut manager = Manager::new(self, &options, client, config, metrics, &stop)?;
        manager.export_gauges(certificate);
        let result = tokio::select! {
            () = shutdown => Ok(()),
            error = manager.run_controllers(namespace) => Err(error),
            _ = &mut webhooks => return Err(ManagerError::Crashed),
            _ = tasks.join_next() => Err(ManagerError::Crashed),
        };

        info!("stopping");
        draining.cancel();
        manager.stop_controllers().await;
        if result.is_ok() {
            sleep(options.shutdown_delay).await;
        }
        stop.cancel();
        webhooks.await.map_err(|_| ManagerError::Crashed)?;
        result
    }

    fn keep_only_controllers(&mut self, wanted: &[String]) -> Result<(), ManagerError> {
        let known = self.controller_names();
        if let Some(name) = wanted.iter().find(|name| !known.contains(name)) {
            return Err(ManagerError::UnknownController {
                name: name.clone(),
                known: known.join(", "),
            });
        }
        for registration in &mut self.registrations {
            if !wanted.contains(&registration.controller_name()) {
                registration.controller = None;
            }
        }
        Ok(())
    }
}

/// The half of a manager that runs the controllers.
struct Manager {
    operator: Operator,
    /// For the Lease and the pause gate. Its connections run on the caller's runtime.
    client: Client,
    context: Context,
    runtime: ControllerRuntime,
    /// `None` when leader election is off.
    scope: Option<Scope>,
    /// Set once this replica is a candidate for the Lease.
    elector: Option<Elector>,
}

impl Manager {
    fn new(
        operator: Operator,
        options: &ManagerOptions,
        client: Client,
        config: Config,
        metrics: Arc<Metrics>,
        stop: &CancellationToken,
    ) -> Result<Self, ManagerError> {
        let runtime = ControllerRuntime::start().map_err(ManagerError::Runtime)?;
        let lease_deadline = LeaseDeadline::default();
        let controller_client = runtime
            .enter(|| connect(config, lease_deadline.clone()))
            .map_err(client_error)?;
        let context = Context::new(
            controller_client,
            lease_deadline,
            operator.field_manager(),
            options.watch_namespace.clone(),
            metrics,
            stop.child_token(),
        );
        let scope = options.leader_elect.then(|| Scope {
            cluster_lease: operator.manager_name(),
            watched_namespace: options.watch_namespace.clone(),
        });
        Ok(Self {
            operator,
            client,
            context,
            runtime,
            scope,
            elector: None,
        })
    }

    /// Runs the controllers for as long as this process may, and returns why it no longer does.
    async fn run_controllers(
        &mut self,
        mut installed_in: watch::Receiver<Option<String>>,
    ) -> ManagerError {
        let Some(namespace) = wait_for_namespace(&mut installed_in).await else {
            return ManagerError::Crashed;
        };
        if !self.has_controllers() {
            return pending().await;
        }

        // No cache starts during a pause, since the CRDs may be incomplete until it ends.
        let mut gate = PauseGate::new(self.client.clone(), &self.operator);
        gate.pause_and_relist(&self.context).await;
        if let Some(stand_aside) = &self.operator.stand_aside {
            stand_aside.known().await;
        }
        let controllers = Controllers {
            futures: self.make_controllers(),
            gate,
            context: &self.context,
            runtime: &self.runtime,
        };

        let Some(scope) = self.scope.take() else {
            return controllers.run().await;
        };
        let elector = self.elector.insert(Elector::new(
            self.client.clone(),
            &namespace,
            scope.lease_name(),
            self.context.lease_deadline.clone(),
        ));
        let overlap = Overlap::new(self.client.clone(), &namespace, scope);
        tokio::select! {
            error = controllers.run_as_leader(elector, overlap) => error,
            _ = installed_in.changed() => ManagerError::Moved,
        }
    }

    /// Makes each registered controller, which starts the caches that it asks for.
    fn make_controllers(&mut self) -> Vec<ControllerFuture> {
        let mut futures = Vec::new();
        for registration in &mut self.operator.registrations {
            if let Some(make) = registration.controller.take() {
                let name = registration.controller_name();
                futures.push(self.runtime.enter(|| make(&self.context, name)));
            }
        }
        futures
    }

    async fn stop_controllers(&self) {
        match &self.elector {
            Some(elector) => step_down(&self.context, elector).await,
            None => self.context.stop(),
        }
    }

    fn has_controllers(&self) -> bool {
        !self.operator.controller_names().is_empty()
    }

    fn export_gauges(&self, certificate: Arc<ServingCertificate>) {
        let metrics = &self.context.metrics;
        metrics.single_gauge(
            &metrics.prefixed("webhook_certificate_expiration_timestamp_seconds"),
            "When the certificate expires",
            Labels::new(),
            move || certificate.expiry(),
        );

        let is_paused = self.context.is_paused.subscribe();
        metrics.single_gauge(
            &metrics.prefixed("controllers_held"),
            "Whether a pause, a migration or a takeover has paused the controllers",
            Labels::new(),
            move || Some(i64::from(*is_paused.borrow())),
        );

        if let Some(scope) = &self.scope
            && self.has_controllers()
        {
            let lease_deadline = self.context.lease_deadline.clone();
            metrics.single_gauge(
                "leader_election_master_status",
                "Whether this replica leads",
                vec![("name", scope.lease_name())],
                move || Some(i64::from(lease_deadline.is_leading())),
            );
        }
    }
}

/// Waits until the operator is installed. `None` if the rotator has stopped.
async fn wait_for_namespace(installed_in: &mut watch::Receiver<Option<String>>) -> Option<String> {
    let namespace = installed_in.wait_for(Option::is_some).await.ok()?;
    namespace.clone()
}

/// Starts the probes and the metrics endpoint, where the options ask for them.
async fn start_endpoints(
    options: &ManagerOptions,
    namespace: &watch::Receiver<Option<String>>,
    metrics: &Arc<Metrics>,
) -> Result<JoinSet<()>, ManagerError> {
    let mut tasks = JoinSet::new();
    if let Some(address) = &options.health_probe_bind_address {
        let listener = bind("health-probe-bind-address", address).await?;
        tasks.spawn(endpoints::serve_probes(listener, namespace.clone()));
    }
    if let Some(address) = &options.metrics_bind_address {
        let listener = bind("metrics-bind-address", address).await?;
        tasks.spawn(endpoints::serve_metrics(listener, metrics.clone()));
    }
    Ok(tasks)
}

/// `flag` is the command-line flag that sets the address, for the error message.
async fn bind(flag: &'static str, address: &str) -> Result<TcpListener, ManagerError> {
    let listener = match address.strip_prefix(':') {
        // The IPv6 wildcard takes IPv4 too, but not every host has IPv6.
        Some(port) => match TcpListener::bind(format!("[::]:{port}")).await {
            Ok(listener) => Ok(listener),
            Err(_) => TcpListener::bind(format!("0.0.0.0:{port}")).await,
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

fn client_error(error: kube::Error) -> ManagerError {
    ManagerError::Client(Box::new(error))
}
