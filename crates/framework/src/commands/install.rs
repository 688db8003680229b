//! `install`

use super::{
    connection::Connection,
    output::{self, usage},
};
use crate::Program;
use clap::ArgAction;
use slipway_operator::Installation;

#[derive(clap::Args)]
#[group(id = "installation")]
pub(super) struct Args {
    /// The manager's container image. The default is this program's name and version, as in slipway:0.1.0.
    #[arg(long)]
    image: Option<String>,
    /// The namespace for the manager, its certificate and its Lease. The default is named for the operator, as in
    /// slipway-system.
    #[arg(short, long)]
    namespace: Option<String>,
    /// Install no Deployment, and register the webhooks at a manager that you run yourself.
    #[arg(long, value_name = "https://HOST:PORT", conflicts_with = "image")]
    webhook_url: Option<String>,
    /// One more argument for the manager, such as --log-format=json. May be repeated.
    #[arg(long, value_name = "ARG", allow_hyphen_values = true, conflicts_with = "webhook_url")]
    manager_arg: Vec<String>,
}

impl Args {
    /// The image, unless the manager runs elsewhere.
    pub(super) fn image(&self, program: &Program) -> Option<String> {
        self.webhook_url.is_none().then(|| self.image.clone().unwrap_or_else(|| program.default_image()))
    }

    pub(super) fn resolve(&self, program: &Program) -> anyhow::Result<Installation> {
        let namespace = self.namespace.clone().unwrap_or_else(|| program.operator.default_namespace());
        let installation = match &self.webhook_url {
            Some(url) => Installation::at_url(&namespace, url),
            None => Installation::in_pods(&namespace, &self.image(program).unwrap_or_default()),
        };
        Ok(installation
            .map_err(usage)?
            .of_release(program.version)
            .with_manager_args([&*program.manager_args, &self.manager_arg].concat()))
    }
}

/// Install or update the operator in a cluster.
#[derive(clap::Args)]
pub struct Command {
    #[command(flatten)]
    installation: Args,
    /// Install over a later release. Objects lose the fields that this release lacks.
    #[arg(long)]
    allow_downgrade: bool,
    /// Wait until the webhooks answer. That is the default with --image.
    #[arg(long, action = ArgAction::Set, num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true", value_name = "BOOL", hide_possible_values = true)]
    wait: Option<bool>,
    /// How long to wait.
    #[arg(long, value_name = "DURATION", default_value = "3m")]
    timeout: humantime::Duration,
}

impl Command {
    pub async fn run(self, program: Program, connection: &Connection) -> anyhow::Result<()> {
        let installation = self.installation.resolve(&program)?.allowing_downgrade(self.allow_downgrade);
        let client = connection.client().await?;
        program.operator.install(&client, installation.clone(), |applied| drop(output::print(applied))).await?;
        if self.wait.unwrap_or(self.installation.image.is_some()) {
            let tell = |obstacle: &str| output::progress(format_args!("Waiting: {}", output::plain(obstacle)));
            program.operator.await_ready(&client, &installation, *self.timeout, tell).await?;
        }
        Ok(())
    }
}
