//! Polls the API server until a timeout, and retries after errors.

use anyhow::{Context, anyhow};
use slipway_framework::commands::output;
use std::time::Duration;
use tokio::time::{Instant, sleep, timeout};

const MIN_INTERVAL: Duration = Duration::from_millis(500);
const MAX_INTERVAL: Duration = Duration::from_secs(10);
/// A fetch gets at least this long, even if the overall timeout is nearer.
const MIN_FETCH_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_FETCH_TIMEOUT: Duration = Duration::from_secs(120);

/// The state of a polling loop. Call [`Poller::next`] until it returns `None`.
pub(crate) struct Poller {
    start: Instant,
    timeout: Duration,
    /// How long to sleep before the next fetch. `None` before the first.
    interval: Option<Duration>,
    last_error: Option<String>,
    last_progress: String,
}

impl Poller {
    pub(crate) fn with_timeout(timeout: Duration) -> Self {
        Self {
            start: Instant::now(),
            timeout,
            interval: None,
            last_error: None,
            last_progress: String::new(),
        }
    }

    /// The result of the next fetch that succeeds, or `None` once the time is up. The first fetch
    /// is made even if the timeout is zero.
    pub(crate) async fn next<T>(
        &mut self,
        fetch: impl AsyncFn() -> anyhow::Result<T>,
    ) -> anyhow::Result<Option<T>> {
        loop {
            let is_first = self.interval.is_none();
            if !is_first && self.remaining().is_zero() {
                return Ok(None);
            }
            sleep(self.interval.unwrap_or_default().min(self.remaining())).await;

            let began = Instant::now();
            let fetch_timeout = self.remaining().clamp(MIN_FETCH_TIMEOUT, MAX_FETCH_TIMEOUT);
            let result = timeout(fetch_timeout, fetch()).await;
            // The longer a fetch takes, the less often we ask, to spare a busy server.
            self.interval = Some((began.elapsed() * 4).clamp(MIN_INTERVAL, MAX_INTERVAL));

            match result.context("the API server did not answer").flatten() {
                Ok(fetched) => {
                    self.last_error = None;
                    return Ok(Some(fetched));
                }
                // Only the first fetch fails for lack of rights. A later refusal may come from a
                // server that has restarted and has not read its roles yet.
                Err(error) if is_first && matches!(status_code(&error), Some(401 | 403)) => {
                    return Err(error);
                }
                Err(error) => {
                    let error = slipway_operator::describe(error.as_ref());
                    self.progress(format!("warning: {error}; trying again"));
                    self.last_error = Some(error);
                }
            }
        }
    }

    /// Prints a line of progress, unless it is the same as the last.
    pub(crate) fn progress(&mut self, line: String) {
        if line != self.last_progress {
            output::progress(output::plain(&line));
            self.last_progress = line;
        }
    }

    /// The error for a timeout. It gives the last `state` that was seen, and the last fetch's
    /// error if it had one.
    pub(crate) fn timed_out(&self, state: &str) -> anyhow::Error {
        let mut reasons = Vec::new();
        if !state.is_empty() {
            reasons.push(state);
        }
        if let Some(error) = &self.last_error {
            reasons.push(error);
        }
        anyhow!(
            "timed out after {}: {}",
            humantime::format_duration(self.timeout),
            output::plain(&reasons.join("; "))
        )
    }

    fn remaining(&self) -> Duration {
        self.timeout.saturating_sub(self.start.elapsed())
    }
}

/// The HTTP status, if the API server refused a request.
pub(crate) fn status_code(error: &anyhow::Error) -> Option<u16> {
    match error.downcast_ref() {
        Some(kube::Error::Api(status)) => Some(status.code),
        _ => None,
    }
}
