//! The command line that every operator gets.

use crate::{
    Program,
    commands::{self, connection::Connection, output},
};
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use std::process::ExitCode;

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
    Completion(commands::completion::Args),
    Convert(commands::convert::Args),
    #[cfg(feature = "testenv")]
    Dev(commands::dev::Args),
    Install(commands::install::Command),
    Manager(commands::manager::Args),
    Manifests(commands::manifests::Args),
    #[cfg(feature = "migrate")]
    #[command(subcommand)]
    Migrate(Box<commands::migrate::Command<NoFlags>>),
    Reference(commands::reference::Args),
    Uninstall(commands::uninstall::Args),
    Validate(commands::validate::Args),
}

#[cfg(feature = "migrate")]
#[derive(clap::Args)]
struct NoFlags {}

impl Program {
    /// Parses the process's arguments, runs the command that they name, and reports any error.
    ///
    /// It starts a multi-threaded tokio runtime, so call it from a `main` that is not async.
    pub fn main(self) -> ExitCode {
        let about = format!("Installs and runs the {} operator", self.operator.name());
        let definition = Cli::command()
            .name(self.name)
            .version(self.version)
            .about(about);
        let matches = definition.clone().get_matches();
        let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());

        commands::block_on(async { output::conclude(self.run(cli, definition).await) })
    }

    async fn run(self, cli: Cli, definition: clap::Command) -> anyhow::Result<()> {
        let connection = &cli.connection;
        match cli.command {
            Command::Completion(args) => args.run(definition),
            Command::Convert(args) => args.run(&self),
            #[cfg(feature = "testenv")]
            Command::Dev(args) => args.run(self).await,
            Command::Install(command) => command.run(self, connection).await,
            Command::Manager(args) => args.run(self, connection).await,
            Command::Manifests(args) => args.run(self).map(|_tree| ()),
            #[cfg(feature = "migrate")]
            Command::Migrate(command) => command.run(self, connection).await,
            Command::Reference(args) => args.run(&self),
            Command::Uninstall(args) => args.run(self, connection).await,
            Command::Validate(args) => args.run(&self),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clap_accepts_the_definition() {
        Cli::command().debug_assert();
    }
}
