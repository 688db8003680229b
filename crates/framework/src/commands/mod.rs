//! The commands of a [`Program`](crate::Program), for a binary that mixes them with its own.
//!
//! [`Program::main`](crate::Program::main) is all that most operators need. To add a command or a
//! flag, declare the command line with clap, and embed the commands that you want. Each is a clap
//! type with a `run` method. The `slipway` binary is built this way.
//!
//! ```no_run
//! use clap::Parser;
//! use slipway_framework::commands::{self, connection::Connection, install, manager, output};
//! use slipway_framework::prelude::*;
//! # fn operator() -> Operator { Operator::new("greeter") }
//!
//! #[derive(Parser)]
//! struct Cli {
//!     #[command(flatten)]
//!     connection: Connection,
//!     #[command(subcommand)]
//!     command: Command,
//! }
//!
//! #[derive(clap::Subcommand)]
//! enum Command {
//!     /// Say hello.
//!     Hello,
//!     Install(install::Command),
//!     Manager(manager::Args),
//! }
//!
//! fn main() -> std::process::ExitCode {
//!     let cli = Cli::parse();
//!     let program = Program::new("greeter", "1.0.0", operator());
//!     commands::block_on(async move {
//!         let result = match cli.command {
//!             Command::Hello => output::print("Hello!").map_err(Into::into),
//!             Command::Install(command) => command.run(program, &cli.connection).await,
//!             Command::Manager(args) => args.run(program, &cli.connection).await,
//!         };
//!         output::conclude(result)
//!     })
//! }
//! ```
//!
//! The binary needs `clap` 4 as a dependency of its own, with the feature `derive`.

mod chart;
pub mod completion;
pub mod connection;
pub mod convert;
#[cfg(feature = "testenv")]
pub mod dev;
pub mod diff;
mod findings;
pub mod input;
pub mod install;
mod install_request;
mod kinds;
pub mod logging;
pub mod manager;
pub mod manifests;
#[cfg(feature = "migrate")]
pub mod migrate;
pub mod output;
pub mod reference;
mod settings;
pub mod signals;
mod stand_aside;
#[cfg(test)]
mod test_kinds;
pub mod uninstall;
pub mod validate;
mod yaml;

use std::{num::NonZero, process::ExitCode, thread::available_parallelism};
use tokio::runtime::Builder;

/// A Pod with no CPU limit sees all of its Node's cores, and each thread costs memory.
const MAX_THREADS: usize = 4;

/// Runs a command to its end on a new multi-threaded tokio runtime.
///
/// If the runtime cannot start, it reports that as the command's error.
pub fn block_on(command: impl Future<Output = ExitCode>) -> ExitCode {
    let cores = available_parallelism().map_or(1, NonZero::get);
    let runtime = Builder::new_multi_thread()
        .worker_threads(cores.min(MAX_THREADS))
        .enable_all()
        .build();
    match runtime {
        Ok(runtime) => runtime.block_on(command),
        Err(error) => output::conclude(Err(error.into())),
    }
}
