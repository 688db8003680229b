//! The signals that ask a long-running command to stop.

use std::io;
use tokio::signal::unix::{SignalKind, signal};

/// Returns a future that completes on Ctrl-C or SIGTERM.
///
/// The handlers are installed by this call, so a signal that arrives before the future is first
/// polled is not lost. From then on, these signals no longer end the process by themselves.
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
