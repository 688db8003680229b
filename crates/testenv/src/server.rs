//! Starting a server and waiting until it is ready.

use std::{
    fmt::Display,
    path::Path,
    process::Command,
    time::{Duration, Instant},
};

use tokio::time::{sleep, timeout};

use crate::{Error, Process, scratch::Scratch};

/// Generous, since many control planes may start at once on a small machine.
const READY_TIMEOUT: Duration = Duration::from_secs(300);
const PROBE_TIMEOUT: Duration = Duration::from_secs(2);
const PROBE_INTERVAL: Duration = Duration::from_millis(200);

/// Starts a server that logs to `<program>.log` in the scratch folder.
pub(crate) fn spawn(command: Command, scratch: &Scratch) -> Result<Process, Error> {
    let program = Path::new(command.get_program())
        .file_name()
        .unwrap_or_default();
    let log = scratch.path().join(program).with_extension("log");
    Process::spawn_with_stdin(command, &log, scratch.keep_alive_stdin()?)
}

/// Repeats `probe` until it succeeds. Fails early if `server` exits, or one of those that it
/// `needs`.
pub(crate) async fn wait_until_ready<T, E: Display, F: Future<Output = Result<T, E>>>(
    server: &mut Process,
    needs: &mut [Process],
    probe: impl Fn() -> F,
) -> Result<(), Error> {
    let started = Instant::now();
    loop {
        for process in needs.iter_mut().chain([&mut *server]) {
            if let Some(status) = process.try_wait()? {
                return Err(process.exit_error(status));
            }
        }
        let reason = match timeout(PROBE_TIMEOUT, probe()).await {
            Ok(Ok(_)) => return Ok(()),
            Ok(Err(error)) => error.to_string(),
            Err(_) => "it does not answer".to_owned(),
        };
        if started.elapsed() > READY_TIMEOUT {
            let program = server.program().to_owned();
            return Err(Error::NotReady {
                program,
                waited: READY_TIMEOUT,
                reason,
                log_excerpt: server.log_excerpt(),
            });
        }
        sleep(PROBE_INTERVAL).await;
    }
}
