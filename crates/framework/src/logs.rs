//! Sets up the manager's log.

use std::{
    env,
    fs::File,
    io::{IsTerminal, stderr},
};
use tracing_subscriber::EnvFilter;

/// The client libraries' own messages can quote Secrets, so they stay off at every level.
const SILENCED: &str = "kube_client=off,kube_runtime=off,russh=off,hyper_util=off";

#[derive(Clone, Copy, clap::ValueEnum)]
pub(crate) enum Format {
    Text,
    Json,
}

/// Installs the global `tracing` subscriber, unless the program has installed its own.
///
/// `RUST_LOG` overrides `level`.
pub(crate) fn start(level: &str, format: Format) {
    let builder = tracing_subscriber::fmt()
        .with_env_filter(filter(level))
        .with_target(false)
        .with_writer(stderr);

    // The only possible error is that there is a subscriber already.
    let _ = match format {
        Format::Text => builder.with_ansi(wants_colour()).try_init(),
        Format::Json => builder
            .json()
            .flatten_event(true)
            .with_span_list(false)
            .try_init(),
    };
}

/// Like [`start`], with the log as text in a file.
pub(crate) fn start_in_file(level: &str, file: File) {
    let _ = tracing_subscriber::fmt()
        .with_env_filter(filter(level))
        .with_target(false)
        .with_ansi(false)
        .with_writer(file)
        .try_init();
}

fn filter(level: &str) -> EnvFilter {
    let directives = match env::var("RUST_LOG") {
        Ok(directives) if !directives.is_empty() => directives,
        _ => level.to_owned(),
    };
    EnvFilter::new(format!("{directives},{SILENCED}"))
}

fn wants_colour() -> bool {
    stderr().is_terminal() && env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}
