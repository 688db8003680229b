//! Makes simulated operations take time.

use parking_lot::Mutex;
use slipway_operator::Key;
use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

/// When each object's slow operation began. This is only in memory, so they all begin again when
/// the manager restarts.
#[derive(Default)]
pub(super) struct Timers(Mutex<HashMap<Key, Instant>>);

impl Timers {
    /// The time left of `seconds`, counted from the first call for this key. Once that is over, it
    /// returns `None` and forgets the key.
    pub(super) fn remaining(&self, key: &Key, seconds: u32) -> Option<Duration> {
        let mut started = self.0.lock();
        let elapsed = started
            .entry(key.clone())
            .or_insert_with(Instant::now)
            .elapsed();
        let remaining = Duration::from_secs(seconds.into()).saturating_sub(elapsed);
        if remaining.is_zero() {
            started.remove(key);
            return None;
        }
        Some(remaining)
    }

    pub(super) fn forget(&self, key: &Key) {
        self.0.lock().remove(key);
    }
}
