//! `slipway manager`

use crate::{
    connection::Connection,
    logs,
    output::usage,
    providers::{self, Provider},
    signals,
};
use clap::ArgAction;
use slipway_controllers::{Settings, operator};
use slipway_operator::{Installation, InstallationError, ManagerError, ManagerOptions, describe};
use std::{io::ErrorKind, path::PathBuf};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Where to serve the webhooks, over TLS.
    #[arg(long, value_name = "HOST:PORT", default_value = ":9443")]
    webhook_bind_address: String,
    /// Where to serve /metrics. 0 turns it off.
    #[arg(long, value_name = "HOST:PORT", default_value = ":8080")]
    metrics_bind_address: String,
    /// Where to serve /healthz and /readyz. 0 turns them off.
    #[arg(long, value_name = "HOST:PORT", default_value = ":8081")]
    health_probe_bind_address: String,
    /// Run the controllers only while holding a Lease, so that several replicas can run.
    #[arg(long, action = ArgAction::Set, num_args = 0..=1, require_equals = true, default_value = "false")]
    #[arg(default_missing_value = "true", value_name = "BOOL", hide_possible_values = true)]
    leader_elect: bool,
    /// The providers to run.
    #[arg(long, value_name = "LIST", value_delimiter = ',', default_value = "none")]
    providers: Vec<Provider>,
    /// Keep the simulated provider's servers in this file, one line for each step in their lives.
    #[arg(long, value_name = "FILE")]
    simulated_ledger: Option<PathBuf>,
    /// The controllers to run, by their kinds in lower case, or none. The default is all.
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    controllers: Option<Vec<String>>,
    /// The kinds of provider configuration that other controllers serve. Deleting such a Machine is left to them.
    #[arg(long, value_name = "KINDS", value_delimiter = ',')]
    foreign_providers: Vec<String>,
    /// The most replicas that a MachineSet or MachineDeployment may ask for.
    #[arg(long, value_name = "COUNT", default_value_t = Settings::default().max_replicas)]
    #[arg(value_parser = clap::value_parser!(i32).range(0..))]
    max_replicas: i32,
    /// The Node that this manager runs on, whose server it will not destroy.
    #[arg(long, value_name = "NAME", env = "NODE_NAME")]
    node_name: Option<String>,
    /// Run the controllers for this namespace alone, under a Lease of its own.
    #[arg(long, value_name = "NAME", value_parser = namespace_name)]
    watch_namespace: Option<String>,
    /// Serve tls.crt and tls.key from this folder, and issue no certificate.
    #[arg(long, value_name = "DIR")]
    cert_dir: Option<PathBuf>,
    /// How long to go on taking webhook calls after SIGTERM. The default is 5s in a Pod, and none elsewhere.
    #[arg(long, value_name = "DURATION")]
    shutdown_delay: Option<humantime::Duration>,
    /// The log's format.
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    log_format: logs::Format,
}

fn namespace_name(text: &str) -> Result<String, InstallationError> {
    Installation::in_pods(text, "any").map(|_| text.to_owned())
}

pub(crate) async fn run(args: Args, connection: &Connection) -> anyhow::Result<()> {
    let stop = signals::stop_requested()?;
    logs::start("info", args.log_format);
    let mut settings = providers::settings_with_ledger(&args.providers, args.simulated_ledger);
    settings.foreign_providers = args.foreign_providers;
    settings.max_replicas = args.max_replicas;
    settings.own_node = args.node_name;

    let unless_off = |address: String| Some(address).filter(|address| address != "0");
    let mut options = ManagerOptions::default();
    options.webhook_bind_address = args.webhook_bind_address;
    options.metrics_bind_address = unless_off(args.metrics_bind_address);
    options.health_probe_bind_address = unless_off(args.health_probe_bind_address);
    options.leader_elect = args.leader_elect;
    (options.watch_namespace, options.cert_dir) = (args.watch_namespace, args.cert_dir);
    options.shutdown_delay = args.shutdown_delay.map_or(options.shutdown_delay, Into::into);
    options.controllers = args.controllers.map(|names| names.into_iter().filter(|name| name != "none").collect());

    operator(settings).run(connection.config().await?, options, stop).await.map_err(|error| match error {
        ManagerError::UnknownController { .. } => usage(error),
        ManagerError::Bind { ref source, .. } if source.kind() == ErrorKind::InvalidInput => usage(describe(&error)),
        error => error.into(),
    })
}
