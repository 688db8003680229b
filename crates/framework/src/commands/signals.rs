//! The signals that ask a long-running command to stop.

use std::io;
use tokio::signal::unix::{SignalKind, signal};

/// Listens from now on. The future ends on Ctrl-C or SIGTERM.
pub fn stop_requested() -> io::Result<impl Future<Output = ()>> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}
