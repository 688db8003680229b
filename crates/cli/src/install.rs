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
const DEFAULT_IMAGE: &str = concat!("slipway:", env!("CARGO_PKG_VERSION"));

#[derive(clap::Args)]
#[group(id = "installation")]
pub(crate) struct Args {
    /// The manager's container image. The default is slipway:VERSION.
    #[arg(long)]
    image: Option<String>,
    /// The namespace for the manager, its certificate and its Lease.
    #[arg(short, long, default_value = DEFAULT_NAMESPACE)]
    namespace: String,
    /// Install no Deployment, and register the webhooks at a manager that you run yourself.
    #[arg(long, value_name = "https://HOST:PORT", conflicts_with = "image")]
    webhook_url: Option<String>,
    /// The providers that the manager runs, and gets the permissions of.
    #[arg(long, value_name = "LIST", value_delimiter = ',', default_value = "none")]
    providers: Vec<Provider>,
    /// One more argument for the manager, such as --log-format=json. May be repeated.
    #[arg(long, value_name = "ARG", allow_hyphen_values = true, conflicts_with = "webhook_url")]
    manager_arg: Vec<String>,
}

impl Args {
    /// The image, unless the manager runs elsewhere.
    pub(crate) fn image(&self) -> Option<&str> {
        self.webhook_url.is_none().then(|| self.image.as_deref().unwrap_or(DEFAULT_IMAGE))
    }

    pub(crate) fn resolve(&self) -> anyhow::Result<(Operator, Installation)> {
        let installation = match &self.webhook_url {
            Some(url) => Installation::at_url(&self.namespace, url),
            None => Installation::in_pods(&self.namespace, self.image.as_deref().unwrap_or(DEFAULT_IMAGE)),
        };
        let manager_args = [providers::manager_args(&self.providers), self.manager_arg.clone()].concat();
        let installation = installation.map_err(usage)?.with_manager_args(manager_args);
        Ok((operator(providers::settings(&self.providers)), installation))
    }
}

#[derive(clap::Args)]
pub(crate) struct Command {
    #[command(flatten)]
    installation: Args,
    /// Wait until the Deployment's webhooks answer. That is the default with --image.
    #[arg(long, action = ArgAction::Set, num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true", value_name = "BOOL", hide_possible_values = true)]
    wait: Option<bool>,
    /// How long to wait.
    #[arg(long, value_name = "DURATION", default_value = "3m")]
    timeout: humantime::Duration,
}

pub(crate) async fn run(command: Command, connection: &Connection) -> anyhow::Result<()> {
    let ((operator, installation), client) = (command.installation.resolve()?, connection.client().await?);
    operator.install(&client, installation.clone(), |applied| drop(output::print(applied))).await?;
    if command.wait.unwrap_or(command.installation.image.is_some()) {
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
