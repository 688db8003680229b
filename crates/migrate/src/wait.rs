//! Polls until the cluster has caught up with a change.

use crate::{
    api::{Api, concurrently},
    error::{Error, NotReadyError},
};
use slipway_apply::Resource;
use std::time::Duration;
use tokio::time::{Instant, sleep};

const POLL_INTERVAL: Duration = Duration::from_millis(200);

/// Calls `attempt` until it succeeds. After `timeout`, its last error is the cause of the failure.
///
/// `what` completes the sentence "gave up waiting for".
pub(crate) async fn until<T>(
    timeout: Duration,
    what: &str,
    attempt: impl AsyncFn() -> Result<T, Error>,
) -> Result<T, Error> {
    until_every(POLL_INTERVAL, timeout, what, attempt).await
}

/// As [`until`], with another pause between the attempts.
pub(crate) async fn until_every<T>(
    interval: Duration,
    timeout: Duration,
    what: &str,
    attempt: impl AsyncFn() -> Result<T, Error>,
) -> Result<T, Error> {
    let started = Instant::now();
    loop {
        match attempt().await {
            Ok(value) => return Ok(value),
            Err(_) if started.elapsed() < timeout => sleep(interval).await,
            Err(error) => {
                return Err(Error::Timeout {
                    what: what.to_owned(),
                    cause: Box::new(error),
                });
            }
        }
    }
}

/// Waits until each kind can be listed. The request also makes the API server build its caches for
/// the kind.
pub(crate) async fn until_served(
    api: &Api,
    timeout: Duration,
    kinds: &[Resource],
) -> Result<(), Error> {
    let waits = kinds.iter().map(async |kind| {
        let what = format!("{} to be served at {}", kind.kind, kind.version);
        let url = format!("{}?limit=1", kind.collection_url(""));
        until(timeout, &what, async || match api.get(&url).await? {
            Some(_) => Ok(()),
            None => Err(NotReadyError::NotServed.into()),
        })
        .await
    });
    concurrently(waits).await?;
    Ok(())
}
