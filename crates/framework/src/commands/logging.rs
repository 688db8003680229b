//! The flags for the log of a long-running command.

use crate::logs;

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
