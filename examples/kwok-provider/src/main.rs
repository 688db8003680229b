//! Slipway's manager, with this provider in it. Installing it replaces the stock manager.

use slipway_controllers::{Settings, operator};
use slipway_framework::Program;

fn main() -> std::process::ExitCode {
    let operator = operator(Settings::new(kwok_provider::providers()));
    Program::new("kwok-provider", env!("CARGO_PKG_VERSION"), operator).main()
}
