//! The manager's log, on stderr.

use std::io::{IsTerminal, stderr};
use tracing_subscriber::EnvFilter;

#[derive(Clone, Copy, clap::ValueEnum)]
pub(crate) enum Format {
    Text,
    Json,
}

/// `RUST_LOG` overrides `level`. The clients' own messages stay off, since they can quote Secrets.
/// A subscriber that the program has set itself stays.
pub(crate) fn start(level: &str, format: Format) {
    let wanted = std::env::var("RUST_LOG")
        .ok()
        .filter(|it| !it.is_empty())
        .unwrap_or_else(|| level.to_owned());
    let filter = EnvFilter::new(format!(
        "{wanted},kube_client=off,kube_runtime=off,russh=off,hyper_util=off"
    ));
    let colour =
        stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    let log = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_target(false)
        .with_writer(stderr);
    match format {
        Format::Text => log.with_ansi(colour).try_init().ok(),
        Format::Json => log
            .json()
            .flatten_event(true)
            .with_span_list(false)
            .try_init()
            .ok(),
    };
}
