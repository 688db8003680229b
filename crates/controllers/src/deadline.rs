//! Deadlines, and requeueing an object for one.

use jiff::{SignedDuration, Timestamp};
use slipway_operator::Next;
use std::time::Duration;

/// Adds seconds from a spec to a time. On overflow, the deadline never comes.
pub(crate) fn plus_seconds(time: Timestamp, seconds: i32) -> Timestamp {
    time.checked_add(SignedDuration::from_secs(seconds.into()))
        .unwrap_or(Timestamp::MAX)
}

/// Reconciles again at `time`, or at once if that has passed.
pub(crate) fn wake_at(time: Timestamp, now: Timestamp) -> Next {
    Next::after(Duration::try_from(time.duration_since(now)).unwrap_or_default())
}
