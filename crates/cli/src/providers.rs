//! The flags that shape admission and the controllers.

use slipway_controllers::Settings;
use slipway_provider::Simulated;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(crate) enum Provider {
    /// No provider: Machines are only linked to the Nodes that others make.
    None,
    /// Makes Node objects with no server behind them, for `kind: SimulatedMachine`.
    Simulated,
}

pub(crate) fn settings(providers: &[Provider]) -> Settings {
    let mut settings = Settings::default();
    if providers.contains(&Provider::Simulated) {
        settings.providers = Simulated::add_to(settings.providers);
    }
    settings
}

/// The arguments that give a manager these providers.
pub(crate) fn manager_args(providers: &[Provider]) -> Vec<String> {
    Vec::from_iter(providers.contains(&Provider::Simulated).then(|| format!("--providers={}", Simulated::NAME)))
}
