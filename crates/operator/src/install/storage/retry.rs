//! Waits out the errors that an upgrade causes for a while.
//!
//! The API server sets up its storage anew when a CRD changes, and a webhook call may still reach a
//! Pod of the last release.

use crate::install::error::InstallError;
use std::time::Duration;
use tokio::time::{Instant, sleep};

const RETRY_PERIOD: Duration = Duration::from_millis(250);

/// How long a change to a CRD gets to reach the other API servers of a cluster, and the writes that
/// began before it get to finish. Nothing shows either. Kubernetes waits as long, for the same
/// reason, before it establishes a new CRD.
const PROPAGATION_DELAY: Duration = Duration::from_secs(5);

pub(super) async fn wait_for_other_api_servers() {
    sleep(PROPAGATION_DELAY).await;
}

/// Gives up once nothing has moved on for `timeout`, so that a large list may take any time.
pub(super) struct Retry<F> {
    timeout: Duration,
    last_progress: Instant,
    last_obstacle: String,
    on_wait: F,
}

impl<F: FnMut(&str)> Retry<F> {
    pub(super) fn new(timeout: Duration, on_wait: F) -> Self {
        Self {
            timeout,
            last_progress: Instant::now(),
            last_obstacle: String::new(),
            on_wait,
        }
    }

    pub(super) fn note_progress(&mut self) {
        self.last_progress = Instant::now();
    }

    /// Returns when it is time for the next attempt.
    pub(super) async fn wait(&mut self, obstacle: String) -> Result<(), InstallError> {
        if self.last_progress.elapsed() >= self.timeout {
            return Err(InstallError::RewriteTimedOut(obstacle));
        }
        if obstacle != self.last_obstacle {
            (self.on_wait)(&obstacle);
            self.last_obstacle = obstacle;
        }
        sleep(RETRY_PERIOD).await;
        Ok(())
    }
}

/// Whether the same request may succeed later. A 404 counts, since the API server may not serve the
/// version yet.
pub(super) fn is_transient(error: &kube::Error) -> bool {
    match error {
        kube::Error::Api(status) => matches!(status.code, 404 | 409 | 429 | 500..),
        kube::Error::SerdeError(_) => false,
        _ => true,
    }
}
