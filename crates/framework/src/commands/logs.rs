//! The manager's log, on stderr.

use std::io::{IsTerminal, stderr};
use tracing_subscriber::EnvFilter;

#[derive(Clone, Copy, clap::ValueEnum)]
pub(super) enum Format {
    Text,
    Json,
}

/// `RUST_LOG` overrides `level`. The clients' own messages stay off, since they can quote Secrets.
pub(super) fn start(level: &str, format: Format) {
    let wanted = std::env::var("RUST_LOG").unwrap_or_else(|_| level.to_owned());
    let filter = EnvFilter::new(format!("{wanted},kube_client=off,kube_runtime=off,russh=off"));
    let colour = stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    let log = tracing_subscriber::fmt().with_env_filter(filter).with_target(false).with_writer(stderr);
    match format {
        Format::Text => log.with_ansi(colour).init(),
        Format::Json => log.json().flatten_event(true).with_span_list(false).init(),
    }
}
