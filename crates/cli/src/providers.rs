//! The flags that shape admission and the controllers.

use slipway_controllers::Settings;
use slipway_provider::Simulated;
use slipway_provider_ssh::Ssh;
use std::path::PathBuf;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(crate) enum Provider {
    /// No provider: Machines are only linked to the Nodes that others make.
    None,
    /// Makes Node objects with no server behind them, for `kind: SimulatedMachine`.
    Simulated,
    /// Joins Hosts to the cluster over SSH, for `kind: SshMachine`.
    Ssh,
}

pub(crate) const ALL: [Provider; 2] = [Provider::Simulated, Provider::Ssh];

#[derive(clap::Args)]
pub(crate) struct Flag {
    /// The providers that the manager runs, and gets the permissions of.
    #[arg(long, value_name = "LIST", value_delimiter = ',', default_value = "none")]
    pub(crate) providers: Vec<Provider>,
}

pub(crate) fn settings(providers: &[Provider]) -> Settings {
    settings_with_ledger(providers, None)
}

pub(crate) fn settings_with_ledger(providers: &[Provider], ledger: Option<PathBuf>) -> Settings {
    let mut settings = Settings::default();
    if providers.contains(&Provider::Simulated) {
        settings.providers = Simulated::add_with_ledger(settings.providers, ledger);
    }
    if providers.contains(&Provider::Ssh) {
        settings.providers = Ssh::add_to(settings.providers);
    }
    settings
}

/// As `--providers` takes them, in alphabetical order.
pub(crate) fn names(providers: &[Provider]) -> String {
    let known = [(Provider::Simulated, Simulated::NAME), (Provider::Ssh, Ssh::NAME)];
    Vec::from_iter(known.into_iter().filter(|(it, _)| providers.contains(it)).map(|(_, name)| name)).join(",")
}

/// The arguments that give a manager these providers.
pub(crate) fn manager_args(providers: &[Provider]) -> Vec<String> {
    Vec::from_iter(Some(names(providers)).filter(|it| !it.is_empty()).map(|names| format!("--providers={names}")))
}
