//! Slipway's manager, with this provider compiled in.
//!
//! `kwok-provider install --image IMAGE` installs it in place of the stock manager.

use slipway_controllers::Settings;
use slipway_framework::Program;
use std::process::ExitCode;

fn main() -> ExitCode {
    let settings = Settings::new(kwok_provider::providers());
    let operator = slipway_controllers::operator(settings);
    Program::new("kwok-provider", env!("CARGO_PKG_VERSION"), operator).main()
}
