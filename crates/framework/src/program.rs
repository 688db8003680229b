//! The command line that every operator gets.

use crate::commands::{
    self, NoFlags, completion, connection::Connection, dev, install, manager, manifests, migrate,
    output, reference, uninstall,
};
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use serde_json::{Value, json};
use slipway_operator::Operator;
use std::process::ExitCode;

/// A binary that runs one operator, with the commands `dev`, `install`, `manager`, `manifests`, `migrate`,
/// `uninstall`, `reference` and `completion`.
pub struct Program {
    pub(crate) name: &'static str,
    pub(crate) version: &'static str,
    pub(crate) operator: Operator,
    /// The install settings that the program's own flags chose.
    pub(crate) settings: Value,
    providers: Option<Providers>,
}

struct Providers {
    names: &'static [&'static str],
    operator_with: fn(&[&str]) -> Operator,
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
    /// `name` and `version` are the binary's.
    pub fn new(name: &'static str, version: &'static str, operator: Operator) -> Self {
        Self {
            name,
            version,
            operator,
            settings: json!({}),
            providers: None,
        }
    }

    /// Lets the setting `providers` choose among `names`, which are in alphabetical order.
    #[doc(hidden)]
    pub fn with_providers(
        self,
        names: &'static [&'static str],
        operator_with: fn(&[&str]) -> Operator,
    ) -> Self {
        Self {
            providers: Some(Providers {
                names,
                operator_with,
            }),
            ..self
        }
    }

    /// The install settings that flags of the program's own chose.
    #[doc(hidden)]
    pub fn with_settings(self, settings: Value) -> Self {
        Self { settings, ..self }
    }

    /// Runs the command that the process was started with. It starts its own tokio runtime, which for `manager` has one
    /// thread.
    pub fn main(self) -> ExitCode {
        let about = format!("Installs and runs the {} operator", self.operator.name());
        let grammar = Cli::command()
            .name(self.name)
            .version(self.version)
            .about(about);
        let cli = Cli::from_arg_matches(&grammar.clone().get_matches())
            .unwrap_or_else(|error| error.exit());
        let connection = &cli.connection;
        let is_manager = matches!(cli.command, Command::Manager(_));
        commands::block_on(is_manager, async {
            output::conclude(match cli.command {
                Command::Completion(args) => args.run(grammar),
                Command::Dev(args) => args.run(self).await,
                Command::Install(command) => command.run(self, connection).await,
                Command::Manager(args) => args.run(self, connection).await,
                Command::Manifests(args) => args.run(self).map(|_| ()),
                Command::Migrate(command) => command.run(self, connection).await,
                Command::Reference(args) => args.run(&self),
                Command::Uninstall(args) => args.run(self, connection).await,
            })
        })
    }

    /// The image in a kustomize tree that was given none, for an overlay to rename.
    pub(crate) fn placeholder_image(&self) -> String {
        format!("{}:{}", self.name, self.version)
    }

    pub(crate) fn provider_names(&self) -> &'static [&'static str] {
        self.providers
            .as_ref()
            .map_or(&[], |providers| providers.names)
    }

    pub(crate) fn choose_providers(&mut self, setting: &Value) -> anyhow::Result<()> {
        let chosen: Vec<&str> = setting
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(Value::as_str)
            .collect();
        let known = self.provider_names();
        if let Some(unknown) = chosen.iter().find(|name| !known.contains(name)) {
            return Err(output::usage(format!(
                "the setting providers: {unknown:?} is not one of {known:?}"
            )));
        }
        if let Some(providers) = &self.providers {
            self.operator = (providers.operator_with)(&chosen);
        }
        Ok(())
    }
}

#[test]
fn the_grammar_is_sound() {
    Cli::command().debug_assert();
}
