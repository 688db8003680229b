//! The `slipway` command: arguments, output and wiring.

mod apply;
mod chart;
mod connection;
mod convert;
mod dev;
mod findings;
mod input;
mod install;
mod lists;
mod logs;
mod manager;
mod manifests;
mod migrate;
mod output;
mod poll;
mod providers;
mod rollout;
mod scope;
mod signals;
mod status;
mod table;
mod uninstall;
mod validate;
mod wait;

use clap::{Parser, Subcommand};
use std::process::ExitCode;
use tokio::runtime::Builder;

/// Cluster API's Cluster and Machine kinds as CRDs, with their controllers and webhooks.
#[derive(Parser)]
#[command(name = "slipway", version)]
struct Cli {
    #[command(flatten)]
    connection: connection::Connection,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Create or update objects of any kind from manifests.
    Apply(apply::ApplyArgs),
    /// Print manifests at another API version. Needs no cluster.
    Convert(convert::Args),
    /// Delete the objects that manifests name.
    Delete(apply::DeleteArgs),
    /// Run a local control plane with Slipway and the simulated provider, until Ctrl-C.
    Dev(dev::Args),
    /// Show what `apply` would change. Exits with 1 if that is anything, and with 2 on an error.
    Diff(apply::diff::Args),
    /// Install or update Slipway in a cluster.
    Install(install::Command),
    /// Print what `install` would apply.
    Manifests(manifests::Args),
    /// Serve the webhooks and run the controllers.
    Manager(manager::Args),
    /// Move a live API from an aggregated server, or from older CRDs, with nothing lost.
    #[command(subcommand)]
    Migrate(Box<migrate::Command>),
    /// Follow, undo, restart, pause or resume a MachineDeployment's rollout.
    #[command(subcommand)]
    Rollout(rollout::Command),
    /// Show the tree from each Cluster down to its Nodes, and why anything is not ready.
    Status(status::Args),
    /// Remove Slipway and its objects from a cluster. Refuses while Machines exist.
    Uninstall(uninstall::Args),
    /// Check manifests as admission would. Needs no cluster.
    Validate(validate::Args),
    /// Wait until a Cluster has all its Machines, and they and their Nodes are healthy.
    Wait(wait::Args),
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    // The manager does little for each event, so handing events between threads would cost more than it gains.
    let is_manager = matches!(cli.command, Command::Manager(_));
    let mut runtime = if is_manager { Builder::new_current_thread() } else { Builder::new_multi_thread() };
    match runtime.enable_all().build() {
        Ok(runtime) => runtime.block_on(run(cli)),
        Err(error) => output::fail(&error.into()),
    }
}

async fn run(Cli { connection, command }: Cli) -> ExitCode {
    let result = match command {
        Command::Apply(args) => apply::apply(args, &connection).await,
        Command::Convert(args) => convert::run(&args),
        Command::Delete(args) => apply::delete(args, &connection).await,
        Command::Dev(args) => dev::run(args).await,
        Command::Diff(args) => return apply::diff::run(args, &connection).await,
        Command::Install(args) => install::run(args, &connection).await,
        Command::Manifests(args) => manifests::run(args),
        Command::Manager(args) => manager::run(args, &connection).await,
        Command::Migrate(command) => migrate::run(*command, &connection).await,
        Command::Rollout(command) => rollout::run(command, &connection).await,
        Command::Status(args) => status::run(args, &connection).await,
        Command::Uninstall(args) => uninstall::run(args, &connection).await,
        Command::Validate(args) => validate::run(&args),
        Command::Wait(args) => wait::run(args, &connection).await,
    };
    result.map_or_else(|error| output::fail(&error), |()| ExitCode::SUCCESS)
}
