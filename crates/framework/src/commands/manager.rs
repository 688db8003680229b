//! The `manager` command, which is what runs in the operator's Pods.

use super::logging;
use super::{connection::Connection, output::usage, signals};
use crate::Program;
use clap::ArgAction;
use slipway_operator::{Installation, InstallationError, ManagerError, ManagerOptions, describe};
use std::{io::ErrorKind, path::PathBuf};

/// Serve the webhooks and run the controllers.
#[derive(clap::Args)]
// An install's `extraArgs` may repeat a flag that another setting gave.
#[command(args_override_self = true)]
pub struct Args {
    /// Where to serve the webhooks, over TLS.
    #[arg(long, value_name = "HOST:PORT", default_value = ":9443")]
    webhook_bind_address: String,
    /// Where to serve /metrics. 0 turns it off.
    #[arg(long, value_name = "HOST:PORT", default_value = ":8080")]
    metrics_bind_address: String,
    /// Where to serve /healthz and /readyz. 0 turns them off.
    #[arg(long, value_name = "HOST:PORT", default_value = ":8081")]
    health_probe_bind_address: String,
    /// Run the controllers only while holding a Lease, so that no two managers act at once.
    #[arg(long, action = ArgAction::Set, num_args = 0..=1, require_equals = true)]
    #[arg(
        default_value = "true",
        default_missing_value = "true",
        value_name = "BOOL",
        hide_possible_values = true
    )]
    leader_elect: bool,
    /// The controllers to run, by their kinds in lower case, or none. The default is all.
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    controllers: Option<Vec<String>>,
    /// Run the controllers for this namespace alone, under a Lease of its own.
    #[arg(long, value_name = "NAME", value_parser = namespace_name)]
    watch_namespace: Option<String>,
    /// Serve tls.crt and tls.key from this folder, and issue no certificate.
    #[arg(long, value_name = "DIR")]
    cert_dir: Option<PathBuf>,
    /// How long to go on taking webhook calls after SIGTERM. The default is 5s in a Pod, and
    /// none elsewhere.
    #[arg(long, value_name = "DURATION")]
    shutdown_delay: Option<humantime::Duration>,
    #[command(flatten)]
    logging: logging::Args,
}

/// Accepts the same namespace names as an install does, with the same error message.
fn namespace_name(text: &str) -> Result<String, InstallationError> {
    Installation::in_pods(text, "any")?;
    Ok(text.to_owned())
}

impl Args {
    /// Sets up logging, and runs the program's operator until Ctrl-C or SIGTERM.
    pub async fn run(self, program: Program, connection: &Connection) -> anyhow::Result<()> {
        let stop = signals::stop_requested()?;
        self.logging.start();
        let config = connection.config()?;

        let result = program.operator.run(config, self.options(), stop).await;
        match result {
            Ok(()) => Ok(()),
            Err(error) if is_usage_error(&error) => Err(usage(describe(&error))),
            Err(error) => Err(error.into()),
        }
    }

    fn options(self) -> ManagerOptions {
        let mut options = ManagerOptions::default();
        options.webhook_bind_address = self.webhook_bind_address;
        options.metrics_bind_address = unless_disabled(self.metrics_bind_address);
        options.health_probe_bind_address = unless_disabled(self.health_probe_bind_address);
        options.leader_elect = self.leader_elect;
        options.watch_namespace = self.watch_namespace;
        options.cert_dir = self.cert_dir;
        if let Some(delay) = self.shutdown_delay {
            options.shutdown_delay = delay.into();
        }
        if let Some(mut names) = self.controllers {
            names.retain(|name| name != "none");
            options.controllers = Some(names);
        }
        options
    }
}

/// The address `0` turns a listener off, as it does in controller-runtime.
fn unless_disabled(address: String) -> Option<String> {
    (address != "0").then_some(address)
}

/// Whether a malformed flag caused the error.
fn is_usage_error(error: &ManagerError) -> bool {
    match error {
        ManagerError::UnknownController { .. } => true,
        ManagerError::Bind { source, .. } => source.kind() == ErrorKind::InvalidInput,
        _ => false,
    }
}
