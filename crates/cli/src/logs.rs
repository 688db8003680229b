//! The manager's log, on stderr.

use std::io::{IsTerminal, stderr};
use tracing_subscriber::EnvFilter;

/// `RUST_LOG` overrides `level`. The client's own messages stay off, since they can quote Secrets.
pub(crate) fn start(level: &str) {
    let wanted = std::env::var("RUST_LOG").unwrap_or_else(|_| level.to_owned());
    let filter = EnvFilter::new(format!("{wanted},kube_client=off,kube_runtime=off"));
    let colour = stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    tracing_subscriber::fmt().with_env_filter(filter).with_target(false).with_ansi(colour).with_writer(stderr).init();
}
