//! `slipway provider`

mod check;
mod credentials;

use slipway_framework::commands::{connection::Connection, output};
use slipway_provider::{Providers, Simulated, protocol};
use std::path::PathBuf;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    Check(check::Args),
    Credentials(credentials::Args),
    /// Print the provider protocol's OpenAPI document.
    Openapi,
    /// Serve the simulated provider over the protocol, to try that without a cloud.
    Serve {
        #[command(flatten)]
        args: slipway_provider_server::Args,
        /// Keep its servers in this file, one line for each step in their lives.
        #[arg(long, value_name = "FILE")]
        simulated_ledger: Option<PathBuf>,
    },
}

pub(crate) async fn run(command: Command, connection: &Connection) -> anyhow::Result<()> {
    match command {
        Command::Check(args) => args.run(connection).await,
        Command::Credentials(args) => args.run(),
        Command::Openapi => Ok(output::print(output::json(&protocol::openapi())?)?),
        Command::Serve {
            args,
            simulated_ledger,
        } => {
            let providers = Simulated::add_with_ledger(Providers::default(), simulated_ledger);
            args.run(providers, connection).await
        }
    }
}
