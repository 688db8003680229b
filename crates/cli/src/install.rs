//! `slipway install`

use crate::{
    connection::Connection,
    output::{self, usage},
    providers::{self, Provider},
};
use clap::ArgAction;
use slipway_controllers::operator;
use slipway_operator::{Installation, Operator};

pub(crate) const DEFAULT_NAMESPACE: &str = "slipway-system";

#[derive(clap::Args)]
#[group(id = "installation")]
pub(crate) struct Args {
    /// The manager's container image.
    #[arg(long, default_value = concat!("slipway:", env!("CARGO_PKG_VERSION")))]
    image: String,
    /// The namespace for the manager, its certificate and its Lease.
    #[arg(short, long, default_value = DEFAULT_NAMESPACE)]
    namespace: String,
    /// Install no Deployment, and register the webhooks at a manager that you run yourself.
    #[arg(long, value_name = "https://HOST:PORT", conflicts_with = "image")]
    webhook_url: Option<String>,
    /// The providers that the manager runs, and gets the permissions of.
    #[arg(long, value_name = "LIST", value_delimiter = ',', default_value = "none")]
    providers: Vec<Provider>,
}

impl Args {
    /// The image, unless the manager runs elsewhere.
    pub(crate) fn image(&self) -> Option<&str> {
        self.webhook_url.is_none().then_some(&self.image)
    }

    pub(crate) fn resolve(&self) -> anyhow::Result<(Operator, Installation)> {
        let installation = match &self.webhook_url {
            Some(url) => Installation::at_url(&self.namespace, url),
            None => Installation::in_pods(&self.namespace, &self.image),
        };
        let installation = installation.map_err(usage)?.with_manager_args(providers::manager_args(&self.providers));
        Ok((operator(providers::settings(&self.providers)), installation))
    }
}

#[derive(clap::Args)]
pub(crate) struct Command {
    #[command(flatten)]
    installation: Args,
    /// Wait until the Deployment's webhooks answer.
    #[arg(long, action = ArgAction::Set, num_args = 0..=1, require_equals = true, default_value = "true")]
    #[arg(default_missing_value = "true", value_name = "BOOL", hide_possible_values = true)]
    wait: bool,
    /// How long to wait.
    #[arg(long, value_name = "DURATION", default_value = "3m")]
    timeout: humantime::Duration,
}

pub(crate) async fn run(command: Command, connection: &Connection) -> anyhow::Result<()> {
    let ((operator, installation), client) = (command.installation.resolve()?, connection.client().await?);
    operator.install(&client, installation.clone(), |applied| drop(output::print(applied))).await?;
    if command.wait {
        let tell = |obstacle: &str| output::progress(format_args!("Waiting: {}", output::plain(obstacle)));
        operator.await_ready(&client, &installation, *command.timeout, tell).await?;
    }
    Ok(())
}

/// For commands that remove an installation, and find out for themselves where it is.
pub(crate) fn any() -> anyhow::Result<(Operator, Installation)> {
    Ok((
        operator(providers::settings(&[Provider::Simulated, Provider::Ssh])),
        Installation::in_pods(DEFAULT_NAMESPACE, "slipway")?,
    ))
}
