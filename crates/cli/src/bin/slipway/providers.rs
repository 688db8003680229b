//! The built-in providers, and the `--providers` flag that chooses among them.

use serde_json::{Value, json};
use slipway_controllers::{Settings, operator};
use slipway_operator::Operator;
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
/// The names of [`ALL`], in the same order.
pub(crate) const NAMES: [&str; 2] = [Simulated::NAME, Ssh::NAME];

#[derive(clap::Args)]
pub(crate) struct Flag {
    /// The providers that the manager runs, and gets the permissions of. A first install has none.
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    providers: Option<Vec<Provider>>,
}

impl Flag {
    /// The flag as install settings, which are empty if it was not given.
    pub(crate) fn as_settings(&self) -> Value {
        let Some(chosen) = &self.providers else {
            return json!({});
        };
        let mut names = Vec::new();
        for (provider, name) in ALL.into_iter().zip(NAMES) {
            if chosen.contains(&provider) {
                names.push(name);
            }
        }
        json!({"providers": names})
    }
}

/// The operator with the providers that have these names.
pub(crate) fn operator_with(names: &[&str]) -> Operator {
    let mut chosen = Vec::new();
    for (provider, name) in ALL.into_iter().zip(NAMES) {
        if names.contains(&name) {
            chosen.push(provider);
        }
    }
    operator(settings(&chosen))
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
