//! `slipway install`

use crate::{
    connection::Connection,
    output::{self, usage},
    providers::{self, Provider},
};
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
    pub(crate) fn resolve(&self) -> anyhow::Result<(Operator, Installation)> {
        let installation = match &self.webhook_url {
            Some(url) => Installation::at_url(&self.namespace, url),
            None => Installation::in_pods(&self.namespace, &self.image),
        };
        let installation = installation.map_err(usage)?.with_manager_args(providers::manager_args(&self.providers));
        Ok((operator(providers::settings(&self.providers)), installation))
    }
}

pub(crate) async fn run(args: Args, connection: &Connection) -> anyhow::Result<()> {
    let (operator, installation) = args.resolve()?;
    Ok(operator.install(&connection.client().await?, installation, |applied| drop(output::print(applied))).await?)
}

/// For commands that remove an installation, and find out for themselves where it is.
pub(crate) fn any() -> anyhow::Result<(Operator, Installation)> {
    Ok((operator(providers::settings(&[])), Installation::in_pods(DEFAULT_NAMESPACE, "slipway")?))
}
