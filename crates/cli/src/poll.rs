//! Looks at the API server again and again, and rides out its errors.

use crate::output;
use anyhow::{Context, anyhow};
use std::time::Duration;
use tokio::time::{Instant, sleep, timeout};

const PAUSE: Duration = Duration::from_millis(500);
/// The least and the most time that one look is given.
const PATIENCE: (Duration, Duration) = (Duration::from_secs(10), Duration::from_secs(120));

pub(crate) struct Poll {
    start: Instant,
    limit: Duration,
    /// How long to rest before the next look. `None` before the first.
    pause: Option<Duration>,
    last_error: Option<String>,
    last_progress: String,
}

impl Poll {
    pub(crate) fn within(limit: Duration) -> Self {
        Self {
            start: Instant::now(),
            limit,
            pause: None,
            last_error: None,
            last_progress: String::new(),
        }
    }

    /// The next look that succeeds, or `None` once the time is up. There is always a first look.
    pub(crate) async fn next<T>(
        &mut self,
        look: impl AsyncFn() -> anyhow::Result<T>,
    ) -> anyhow::Result<Option<T>> {
        loop {
            let is_first = self.pause.is_none();
            if !is_first && self.remaining().is_zero() {
                return Ok(None);
            }
            sleep(self.pause.unwrap_or_default().min(self.remaining())).await;
            let began = Instant::now();
            let result = timeout(self.remaining().clamp(PATIENCE.0, PATIENCE.1), look()).await;
            // A large fleet or a slow server is asked less often.
            self.pause = Some((began.elapsed() * 4).clamp(PAUSE, PATIENCE.0));
            match result.context("the API server did not answer").flatten() {
                Ok(seen) => {
                    self.last_error = None;
                    return Ok(Some(seen));
                }
                // Later on, that may be a server that has restarted and not read its roles yet.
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

    pub(crate) fn timed_out(&self, state: &str) -> anyhow::Error {
        let reasons = Vec::from_iter(
            [state]
                .into_iter()
                .filter(|it| !it.is_empty())
                .chain(self.last_error.as_deref()),
        );
        anyhow!(
            "timed out after {}: {}",
            humantime::format_duration(self.limit),
            output::plain(&reasons.join("; "))
        )
    }

    fn remaining(&self) -> Duration {
        self.limit.saturating_sub(self.start.elapsed())
    }
}

/// The HTTP status, if the API server refused a request.
pub(crate) fn status_code(error: &anyhow::Error) -> Option<u16> {
    match error.downcast_ref() {
        Some(kube::Error::Api(status)) => Some(status.code),
        _ => None,
    }
}
