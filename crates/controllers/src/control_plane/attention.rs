//! Since when this manager has watched each control plane without a break.
//!
//! A server is given up only after it has been seen to fail for long enough. The time of a pause, a
//! move or an outage of the manager does not count.

use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use slipway_operator::Key;
use std::collections::HashMap;

/// Longer than the time between two reconciles at rest.
const MAX_GAP: SignedDuration = SignedDuration::from_secs(90);

/// The first and the last look of each unbroken run.
#[derive(Default)]
pub(super) struct Attention(Mutex<HashMap<Key, (Timestamp, Timestamp)>>);

impl Attention {
    /// Notes a look at the control plane, and returns when the present run of looks began.
    pub(super) fn look(&self, control_plane: Key, now: Timestamp) -> Timestamp {
        let mut runs = self.0.lock();
        runs.retain(|_, (_, last)| now.duration_since(*last) <= MAX_GAP);
        let (first, last) = runs.entry(control_plane).or_insert((now, now));
        *last = now;
        *first
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{deadline::plus_seconds, fixtures::now};

    #[test]
    fn a_long_gap_starts_a_new_run() {
        let attention = Attention::default();
        for (look, began) in [(0, 0), (60, 0), (120, 0), (600, 600), (630, 600)] {
            let found = attention.look(Key::new("a", "b"), plus_seconds(now(), look));
            assert_eq!(found, plus_seconds(now(), began), "at {look}");
        }
    }
}
