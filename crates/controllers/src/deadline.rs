//! When a timeout ends, and waking for it.

use jiff::{SignedDuration, Timestamp};
use slipway_operator::Next;
use std::time::Duration;

pub(crate) fn plus_seconds(time: Timestamp, seconds: i32) -> Timestamp {
    time.checked_add(SignedDuration::from_secs(seconds.into()))
        .unwrap_or(Timestamp::MAX)
}

pub(crate) fn wake_at(time: Timestamp, now: Timestamp) -> Next {
    Next::after(Duration::try_from(time.duration_since(now)).unwrap_or_default())
}
