//! How long a controller waits after a change to a related object before it reconciles.
//!
//! All changes that arrive during the wait share one reconcile. Without it, a pool would read all
//! of its Machines and write its status once for every change to one of them. A change to the
//! reconciled object itself, such as new replicas, never waits.

use std::time::Duration;

/// The usual delay, which is too short for a person to notice.
pub(crate) const SHORT_DELAY: Duration = Duration::from_millis(100);
/// The delay for a reconcile that is expensive, or that would soon have to be repeated.
const LONG_DELAY: Duration = Duration::from_secs(2);

/// A reconcile that reads more Machines than this is expensive.
const MANY_MACHINES: i32 = 1000;
/// A pool that waits for more Machines than this has many more changes to come.
const MANY_PENDING: i32 = 10;

/// The delay for a reconcile that reads this many Machines.
pub(crate) fn for_scan(machines: i32) -> Duration {
    if machines > MANY_MACHINES {
        LONG_DELAY
    } else {
        SHORT_DELAY
    }
}

/// The delay for a pool, of whose Machines `pending` have yet to become available or to go.
pub(crate) fn for_pool(replicas: i32, pending: i32) -> Duration {
    if pending > MANY_PENDING {
        LONG_DELAY
    } else {
        for_scan(replicas)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_busy_or_very_large_pool_waits_long() {
        for (replicas, pending, expected) in [
            (3, 3, SHORT_DELAY),
            (100, -5, SHORT_DELAY),
            (100, 10, SHORT_DELAY),
            (100, 11, LONG_DELAY),
            (1000, 0, SHORT_DELAY),
            (1001, 0, LONG_DELAY),
        ] {
            let delay = for_pool(replicas, pending);
            assert_eq!(delay, expected, "{pending} of {replicas} pending");
        }
    }
}
