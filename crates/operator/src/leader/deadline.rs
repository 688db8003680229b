//! How long a leader may go on writing.

use parking_lot::Mutex;
use std::{sync::Arc, time::Duration};
use tokio::time::Instant;

/// How long other processes wait for a renewal before they take the Lease over.
pub(super) const LEASE_SECONDS: u16 = 15;
pub(super) const LEASE_DURATION: Duration = Duration::from_secs(LEASE_SECONDS as u64);
/// A leader that cannot renew for this long stops, well before the others take it for dead.
pub(super) const RENEW_DEADLINE: Duration = Duration::from_secs(10);

/// The time until which this process may write. Clones share it.
///
/// After a process has been frozen, a reconcile may wake up before the task that renews the Lease.
/// So every write checks the deadline for itself.
#[derive(Clone, Default)]
pub(crate) struct LeaseDeadline(Arc<Mutex<Option<Instant>>>);

#[derive(Debug, thiserror::Error)]
#[error("this manager no longer leads")]
pub(crate) struct LeaseExpired;

impl LeaseDeadline {
    /// Whether the renew deadline has passed. Always false when leader election is off.
    pub(crate) fn is_expired(&self) -> bool {
        self.get().is_some_and(|end| Instant::now() >= end)
    }

    /// Whether this process holds the Lease. Always false when leader election is off.
    pub(crate) fn is_leading(&self) -> bool {
        self.get().is_some_and(|end| Instant::now() < end)
    }

    pub(crate) fn check(&self) -> Result<(), LeaseExpired> {
        if self.is_expired() {
            return Err(LeaseExpired);
        }
        Ok(())
    }

    /// How long it is, at least, until another process can take the Lease. `None` when leader
    /// election is off.
    pub(crate) fn time_until_takeover(&self) -> Option<Duration> {
        let remaining = self.get()?.saturating_duration_since(Instant::now());
        Some(remaining + (LEASE_DURATION - RENEW_DEADLINE))
    }

    /// Makes every later write fail.
    pub(crate) fn expire(&self) {
        self.set(Instant::now());
    }

    pub(super) fn set(&self, deadline: Instant) {
        *self.0.lock() = Some(deadline);
    }

    fn get(&self) -> Option<Instant> {
        *self.0.lock()
    }
}
