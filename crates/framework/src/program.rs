//! The command line that every operator gets.

use crate::commands::{
    self, NoFlags, completion, connection::Connection, dev, install, manager, manifests, migrate, output, reference,
    uninstall,
};
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use slipway_operator::Operator;
use std::process::ExitCode;

/// A binary that runs one operator, with the commands `dev`, `install`, `manager`, `manifests`, `migrate`,
/// `uninstall`, `reference` and `completion`.
pub struct Program {
    pub(crate) name: &'static str,
    pub(crate) version: &'static str,
    pub(crate) operator: Operator,
    pub(crate) manager_args: Vec<String>,
}

#[derive(Parser)]
#[command(about = None)]
struct Cli {
    #[command(flatten)]
    connection: Connection,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Completion(completion::Args),
    Dev(dev::Args),
    Install(install::Command),
    Manager(manager::Args),
    Manifests(manifests::Args),
    #[command(subcommand)]
    Migrate(Box<migrate::Command<NoFlags>>),
    Reference(reference::Args),
    Uninstall(uninstall::Args),
}

impl Program {
    /// `name` and `version` are the binary's. Its image is `NAME:VERSION`, unless `--image` names another.
    pub fn new(name: &'static str, version: &'static str, operator: Operator) -> Self {
        Self { name, version, operator, manager_args: Vec::new() }
    }

    /// The arguments that make the binary's `manager` run this same operator.
    #[doc(hidden)]
    pub fn with_manager_args(self, manager_args: Vec<String>) -> Self {
        Self { manager_args, ..self }
    }

    /// Runs the command that the process was started with. It starts its own tokio runtime, which for `manager` has one
    /// thread.
    pub fn main(self) -> ExitCode {
        let about = format!("Installs and runs the {} operator", self.operator.name());
        let grammar = Cli::command().name(self.name).version(self.version).about(about);
        let cli = Cli::from_arg_matches(&grammar.clone().get_matches()).unwrap_or_else(|error| error.exit());
        let (connection, is_manager) = (&cli.connection, matches!(cli.command, Command::Manager(_)));
        commands::block_on(is_manager, async {
            output::conclude(match cli.command {
                Command::Completion(args) => args.run(grammar),
                Command::Dev(args) => args.run(self).await,
                Command::Install(command) => command.run(self, connection).await,
                Command::Manager(args) => args.run(self, connection).await,
                Command::Manifests(args) => args.run(&self).map(drop),
                Command::Migrate(command) => command.run(self, connection).await,
                Command::Reference(args) => args.run(&self),
                Command::Uninstall(args) => args.run(self, connection).await,
            })
        })
    }

    pub(crate) fn default_image(&self) -> String {
        format!("{}:{}", self.name, self.version)
    }
}

#[test]
fn the_grammar_is_sound() {
    Cli::command().debug_assert();
}
