//! The `slipway` command. The subcommands that any operator has come from the framework, and this
//! crate adds those that apply manifests, and those about Machines.
//!
//! ```sh
//! slipway dev                      # a local control plane with Slipway running in it
//! slipway install --image IMAGE    # into the cluster of the current kubeconfig
//! ```

mod apply;
mod cluster;
mod dev;
mod help;
mod lists;
mod manager;
mod new;
mod poll;
mod program;
mod provider;
mod providers;
mod relocate;
mod retry;
mod rollout;
mod scope;
mod status;
mod table;
mod validate;
mod wait;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use program::{installer, program, program_with};
use providers::Provider;
use slipway_framework::commands::{
    self, completion, connection::Connection, convert, install, manifests, migrate, output,
    reference, uninstall,
};
use std::{env, path::Path, process::ExitCode};

/// Cluster API's Cluster and Machine kinds as CRDs, with their controllers and webhooks.
#[derive(Parser)]
#[command(name = "slipway", version)]
struct Cli {
    #[command(flatten)]
    connection: Connection,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Create or update objects of any kind from manifests.
    Apply(apply::ApplyArgs),
    Completion(completion::Args),
    Convert(convert::Args),
    /// Create a whole cluster.
    #[command(subcommand)]
    Create(cluster::Create),
    /// Delete the objects that manifests name, or a whole cluster.
    #[command(args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
    Delete {
        #[command(subcommand)]
        command: Option<cluster::Delete>,
        #[command(flatten)]
        args: apply::DeleteArgs,
    },
    /// Run a local control plane with Slipway and the simulated provider, until Ctrl-C.
    Dev(commands::dev::Args),
    /// Show what `apply` would change. Exits with 1 if that is anything, and with 2 on an error.
    Diff(apply::DiffArgs),
    /// Install or update Slipway in a cluster. Settings that are not given stay as they are.
    Install {
        #[command(flatten)]
        command: install::Command,
        #[command(flatten)]
        flag: providers::Flag,
    },
    /// Print the kubeconfig of a Cluster's admin.
    Kubeconfig(cluster::kubeconfig::Args),
    /// Serve the webhooks and run the controllers.
    Manager {
        #[command(flatten)]
        args: commands::manager::Args,
        #[command(flatten)]
        flags: manager::Flags,
    },
    /// Print what `install` would apply, or write it as a kustomize tree with samples and a Helm
    /// chart.
    Manifests {
        #[command(flatten)]
        args: manifests::Args,
        #[command(flatten)]
        flag: providers::Flag,
    },
    #[command(subcommand)]
    Migrate(Box<migrate::Command<providers::Flag>>),
    /// Take a namespace's Clusters, with all that belongs to them, to another management cluster.
    Move(relocate::Args),
    New(new::Args),
    /// Check, secure or try a provider that runs beside the manager.
    #[command(subcommand)]
    Provider(provider::Command),
    Reference(reference::Args),
    /// Follow, undo, restart, pause or resume a MachineDeployment's rollout.
    #[command(subcommand)]
    Rollout(rollout::Command),
    /// Show the tree from each Cluster down to its Nodes, and why anything is not ready.
    Status(status::Args),
    /// Remove Slipway and its objects from a cluster. Refuses while Machines exist.
    Uninstall(uninstall::Args),
    /// Check manifests as admission would. Needs no cluster.
    Validate {
        #[command(flatten)]
        args: commands::validate::Args,
        #[command(flatten)]
        flags: validate::Flags,
    },
    /// Wait until a Cluster has all its Machines and add-ons, and they and their Nodes are healthy.
    Wait(wait::Args),
}

fn main() -> ExitCode {
    let matches = clap_command().get_matches();
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    commands::block_on(run(cli))
}

/// The command line's definition. Its help says `kubectl slipway` when we run as kubectl's plugin.
fn clap_command() -> clap::Command {
    let is_plugin = env::args_os()
        .next()
        .is_some_and(|path| Path::new(&path).ends_with("kubectl-slipway"));
    let name = if is_plugin {
        "kubectl slipway"
    } else {
        "slipway"
    };
    help::with_examples(Cli::command().bin_name(name), name)
}

async fn run(cli: Cli) -> ExitCode {
    let connection = &cli.connection;
    let result = match cli.command {
        Command::Apply(args) => apply::apply(args, connection).await,
        Command::Completion(args) => args.run(Cli::command()),
        Command::Convert(args) => args.run(&program_with(&[])),
        Command::Create(command) => command.run(connection).await,
        Command::Delete { command, args } => match command {
            Some(command) => command.run(connection).await,
            None => apply::delete(args, connection).await,
        },
        Command::Dev(args) => {
            args.run_with(program_with(&[Provider::Simulated]), dev::allow_joins)
                .await
        }
        Command::Diff(args) => return apply::diff(args, connection).await,
        Command::Install { command, flag } => command.run(installer(&flag), connection).await,
        Command::Kubeconfig(args) => cluster::kubeconfig::run(args, connection).await,
        Command::Manager { args, flags } => args.run(program(flags.settings()), connection).await,
        Command::Manifests { args, flag } => write_manifests(args, &flag),
        Command::Migrate(command) => {
            let program = match command.flags() {
                Some(flag) => installer(flag),
                // A rollback must remove whatever any provider may have installed.
                None => program_with(&providers::ALL),
            };
            command.run(program, connection).await
        }
        Command::Move(args) => relocate::run(args, connection).await,
        Command::New(args) => args.run(connection).await,
        Command::Provider(command) => provider::run(command, connection).await,
        Command::Reference(args) => args.run(&program_with(&[])),
        Command::Rollout(command) => rollout::run(command, connection).await,
        Command::Status(args) => status::run(args, connection).await,
        Command::Uninstall(args) => args.run(program_with(&providers::ALL), connection).await,
        Command::Validate { args, flags } => args.run(&flags.program()),
        Command::Wait(args) => wait::run(args, connection).await,
    };
    output::conclude(result)
}

fn write_manifests(args: manifests::Args, flag: &providers::Flag) -> anyhow::Result<()> {
    let Some(tree) = args.run(installer(flag))? else {
        return Ok(());
    };
    for (path, sample) in slipway_api::samples::files() {
        tree.write_object(&format!("samples/{path}"), sample)?;
    }
    Ok(())
}
