//! The flags that `slipway manager` has in addition to the framework's.

use crate::providers::{self, Provider};
use slipway_controllers::Settings;
use std::path::PathBuf;

#[derive(clap::Args)]
#[command(next_help_heading = "Machines")]
pub(crate) struct Flags {
    /// The providers to run.
    #[arg(
        long,
        value_name = "LIST",
        value_delimiter = ',',
        default_value = "none"
    )]
    providers: Vec<Provider>,
    /// Keep the simulated provider's servers in this file, one line for each step in their lives.
    #[arg(long, value_name = "FILE")]
    simulated_ledger: Option<PathBuf>,
    /// The kinds of provider configuration that other controllers serve. Deleting such a Machine is
    /// left to them.
    #[arg(long, value_name = "KINDS", value_delimiter = ',')]
    foreign_providers: Vec<String>,
    /// The most replicas that a MachineSet or MachineDeployment may ask for.
    #[arg(long, value_name = "COUNT", default_value_t = Settings::default().max_replicas)]
    #[arg(value_parser = clap::value_parser!(i32).range(0..))]
    max_replicas: i32,
    /// The Node that this manager runs on, whose server it will not destroy.
    #[arg(long, value_name = "NAME", env = "NODE_NAME")]
    node_name: Option<String>,
}

impl Flags {
    pub(crate) fn settings(self) -> Settings {
        let mut settings = providers::settings_with_ledger(&self.providers, self.simulated_ledger);
        settings.foreign_providers = self.foreign_providers;
        settings.max_replicas = self.max_replicas;
        settings.own_node = self.node_name;
        settings
    }
}
