//! The command line of a provider's server.

use crate::server::Server;
use anyhow::Context;
use clap::Parser;
use slipway_framework::commands::{block_on, connection::Connection, logging, output, signals};
use slipway_provider::{Providers, operator::tls};
use std::{net::SocketAddr, path::PathBuf, process::ExitCode};
use tokio::net::TcpListener;
use tracing::info;

/// Serve a provider to Slipway's manager.
#[derive(Parser)]
struct Cli {
    #[command(flatten)]
    args: Args,
    #[command(flatten)]
    connection: Connection,
}

/// The flags of a provider's server.
#[derive(clap::Args)]
pub struct Args {
    /// The folder with tls.crt, tls.key and token. They may be replaced while the server runs.
    #[arg(long, value_name = "DIR")]
    credentials: PathBuf,
    /// The address to listen on.
    #[arg(long, value_name = "ADDRESS", default_value = "0.0.0.0:8443")]
    listen: SocketAddr,
    #[command(flatten)]
    logging: logging::Args,
}

/// Reads the command line, and serves the providers until Ctrl-C or SIGTERM.
pub fn main(providers: Providers) -> ExitCode {
    let cli = Cli::parse();
    block_on(async { output::conclude(cli.args.run(providers, &cli.connection).await) })
}

impl Args {
    /// Serves the providers until Ctrl-C or SIGTERM. It connects to a cluster only if one of them
    /// asks for permissions there.
    pub async fn run(self, providers: Providers, connection: &Connection) -> anyhow::Result<()> {
        let stop = signals::stop_requested()?;
        self.logging.start();
        tls::install_default_provider();

        let needs_cluster = providers
            .all()
            .any(|provider| !provider.permissions().is_empty());
        let mut server = Server::new(providers, &self.credentials)?;
        if needs_cluster {
            server = server.with_cluster(connection.config()?)?;
        }
        let listener = TcpListener::bind(self.listen)
            .await
            .with_context(|| format!("cannot listen on {}", self.listen))?;

        info!(address = %listener.local_addr()?, "serving");
        server.run(listener, stop).await;
        Ok(())
    }
}
