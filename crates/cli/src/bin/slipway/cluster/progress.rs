//! Shows a long command's progress, and ends it on a signal or a timeout.

use crate::poll::Poller;
use anyhow::anyhow;
use slipway_framework::commands::{output, signals};
use std::{
    cell::RefCell,
    collections::BTreeSet,
    fmt::Display,
    time::{Duration, Instant},
};
use tokio::time::sleep;

/// A large pool would bury the rest.
const MAX_REASONS: usize = 6;

pub(super) struct Progress {
    clock: Clock,
    /// What the command is waiting for.
    reasons: RefCell<Vec<String>>,
    /// The reasons that have been shown in this stage. Some come and go many times.
    shown: RefCell<BTreeSet<String>>,
}

/// Prints lines with the time since the command began.
#[derive(Clone, Copy)]
pub(super) struct Clock(Instant);

impl Clock {
    pub(super) fn say(self, line: impl Display) {
        let seconds = self.0.elapsed().as_secs_f64();
        output::progress(output::plain(&format!("[{seconds:6.1}s] {line}")));
    }
}

impl Progress {
    pub(super) fn start() -> Self {
        Self {
            clock: Clock(Instant::now()),
            reasons: RefCell::default(),
            shown: RefCell::default(),
        }
    }

    pub(super) fn clock(&self) -> Clock {
        self.clock
    }

    /// Reports that a stage has begun or ended.
    pub(super) fn say(&self, line: impl Display) {
        self.reasons.take();
        self.shown.take();
        self.clock.say(line);
    }

    /// Shows those of the reasons for waiting that are new.
    pub(super) fn waiting(&self, mut reasons: Vec<String>) {
        reasons.truncate(MAX_REASONS);
        for reason in &reasons {
            if self.shown.borrow_mut().insert(reason.clone()) {
                self.clock.say(format_args!("Waiting: {reason}"));
            }
        }
        self.reasons.replace(reasons);
    }

    /// Polls until `reasons` finds nothing to wait for. An error is shown, and tried again.
    pub(super) async fn wait(
        &self,
        reasons: impl AsyncFn() -> anyhow::Result<Vec<String>>,
    ) -> anyhow::Result<()> {
        let mut poller = Poller::with_timeout(Duration::MAX);
        while let Some(reasons) = poller.next(&reasons).await? {
            let is_done = reasons.is_empty();
            self.waiting(reasons);
            if is_done {
                break;
            }
        }
        Ok(())
    }

    /// Drops `work` wherever it stands on Ctrl-C, on SIGTERM, or after `timeout`.
    pub(super) async fn supervise(
        &self,
        timeout: Duration,
        work: impl Future<Output = anyhow::Result<()>>,
    ) -> anyhow::Result<()> {
        let stop = signals::stop_requested()?;
        tokio::select! {
            result = work => result,
            () = stop => Err(anyhow!("interrupted")),
            () = sleep(timeout) => Err(self.timed_out(timeout)),
        }
    }

    fn timed_out(&self, timeout: Duration) -> anyhow::Error {
        let mut message = format!("timed out after {}", humantime::format_duration(timeout));
        let reasons = self.reasons.borrow();
        if !reasons.is_empty() {
            message += &format!(": {}", reasons.join("; "));
        }
        anyhow!(output::plain(&message))
    }
}
