//! The command line: `dev`, `install`, `manager`, `validate` and the rest.

use slipway_framework::Program;
use std::process::ExitCode;

fn main() -> ExitCode {
    Program::new("cron", env!("CARGO_PKG_VERSION"), cron::operator()).main()
}
