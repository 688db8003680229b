//! The flags for the log of a long-running command.

use crate::logs;
use std::fs::File;

/// `--log-level` and `--log-format`.
#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// The least severe messages to log. RUST_LOG overrides it.
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    #[arg(value_parser = ["error", "warn", "info", "debug", "trace"])]
    log_level: String,
    /// The log's format.
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    log_format: logs::Format,
}

impl Args {
    /// Starts the log, on stderr.
    pub fn start(&self) {
        logs::start(&self.log_level, self.log_format);
    }
}

/// Starts the log in a file, for a command that runs a manager and prints its own progress.
pub fn start_in_file(file: File) {
    logs::start_in_file("info", file);
}
