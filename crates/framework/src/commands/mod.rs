//! The commands of a [`Program`](crate::Program), and what they share.

mod chart;
pub mod completion;
pub mod connection;
pub mod dev;
pub mod diff;
pub mod install;
pub(crate) mod logs;
pub mod manager;
pub mod manifests;
pub mod migrate;
pub mod output;
pub mod reference;
mod settings;
pub mod signals;
pub mod uninstall;
mod yaml;

use std::process::ExitCode;
use tokio::runtime::Builder;

#[derive(clap::Args)]
pub(crate) struct NoFlags {}

/// A manager does little for each event, so handing events between threads would cost it more than it gains.
pub fn block_on(is_manager: bool, command: impl Future<Output = ExitCode>) -> ExitCode {
    let mut runtime = if is_manager {
        Builder::new_current_thread()
    } else {
        Builder::new_multi_thread()
    };
    if is_manager {
        runtime.on_thread_park(slipway_operator::let_events_gather);
    }
    match runtime.enable_all().build() {
        Ok(runtime) => runtime.block_on(command),
        Err(error) => output::conclude(Err(error.into())),
    }
}
