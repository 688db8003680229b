//! Slipway as a program of the framework.

use crate::providers::{self, Provider};
use slipway_controllers::Settings;
use slipway_framework::Program;

pub(crate) fn program(settings: Settings) -> Program {
    Program::new(
        "slipway",
        env!("CARGO_PKG_VERSION"),
        slipway_controllers::operator(settings),
    )
}

pub(crate) fn program_with(chosen: &[Provider]) -> Program {
    program(providers::settings(chosen))
}

/// A program whose providers the install settings choose.
pub(crate) fn installer(flag: &providers::Flag) -> Program {
    program_with(&[])
        .with_providers(&providers::NAMES, providers::operator_with)
        .with_settings(flag.as_settings())
}
