//! Runs the tutorial's cluster until Ctrl-C.

use slipway_framework::commands::{self, dev, output, signals};
use std::process::ExitCode;

fn main() -> ExitCode {
    commands::block_on(async {
        let serve = async {
            let stop = signals::stop_requested()?;
            output::progress("Starting the cluster and its aggregated server...");
            let cluster = resource_claim::start().await?;
            output::progress("Ready. Press Ctrl-C to stop. In another shell, run:");
            dev::print_exports(&cluster)?;
            stop.await;
            Ok(())
        };
        output::conclude(serve.await)
    })
}
