//! Waits for conditions.

use std::{
    fmt::Debug,
    time::{Duration, Instant},
};

/// How many seconds any one wait may take. A busy machine needs far more than a quiet one.
pub const PATIENCE: u64 = 300;

const SHORTEST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);

/// Looks until `is_done` holds for what it sees, and returns that.
///
/// If it gives up, its panic shows the last thing that it saw.
pub async fn until<T: Debug>(
    what: &str,
    mut look: impl AsyncFnMut() -> T,
    is_done: impl Fn(&T) -> bool,
) -> T {
    let start = Instant::now();
    loop {
        let seen = look().await;
        if is_done(&seen) {
            return seen;
        }
        assert!(
            start.elapsed().as_secs() < PATIENCE,
            "gave up waiting for {what}; last saw {seen:?}"
        );
        // A long wait looks less often, or the tests' own requests would starve the servers.
        let pause = (start.elapsed() / 5).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
        tokio::time::sleep(pause).await;
    }
}

pub async fn eventually(what: &str, holds: impl AsyncFnMut() -> bool) {
    until(what, holds, |holds| *holds).await;
}
