//! Tells whether a Lease's holder is alive, without trusting the holder's clock.

use super::deadline::LEASE_DURATION;
use k8s_openapi::api::coordination::v1::Lease;
use tokio::time::Instant;

/// A Lease as this process last read it.
pub(super) struct ObservedLease {
    lease: Lease,
    /// When this process first saw the Lease as it is now.
    pub(super) since: Instant,
}

impl ObservedLease {
    pub(super) fn new(lease: Lease, previous: Option<Self>) -> Self {
        let since = match previous {
            Some(previous) if previous.lease.spec == lease.spec => previous.since,
            _ => Instant::now(),
        };
        Self { lease, since }
    }

    pub(super) fn holder(&self) -> &str {
        holder(&self.lease)
    }

    /// Whether it has a holder that may still be alive.
    pub(super) fn has_live_holder(&self) -> bool {
        !self.holder().is_empty() && self.since.elapsed() <= LEASE_DURATION
    }
}

/// The identity of a Lease's holder, which is empty if there is none.
pub(super) fn holder(lease: &Lease) -> &str {
    lease
        .spec
        .as_ref()
        .and_then(|spec| spec.holder_identity.as_deref())
        .unwrap_or_default()
}
