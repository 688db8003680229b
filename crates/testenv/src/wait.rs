//! Waiting for a condition, in a test.

use std::time::Duration;
use tokio::time::{sleep, timeout};

/// Long enough for a busy machine. A test that passes never waits this long.
const TIMEOUT: Duration = Duration::from_secs(300);

/// What [`wait_until`] waited for in vain.
#[derive(Debug, thiserror::Error)]
#[error("gave up waiting for {0}")]
pub struct GaveUp(String);

/// Asks again and again until `holds` is true, for five minutes at most. `what` is for the error.
pub async fn wait_until(what: &str, mut holds: impl AsyncFnMut() -> bool) -> Result<(), GaveUp> {
    let poll = async {
        while !holds().await {
            sleep(Duration::from_millis(50)).await;
        }
    };
    timeout(TIMEOUT, poll)
        .await
        .map_err(|_| GaveUp(what.to_owned()))
}
