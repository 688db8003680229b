//! What a successful reconcile returns.

use std::time::Duration;

/// When to reconcile an object again if nothing changes. kube-runtime calls this `Action`.
///
/// A change always queues the object at once, and the next reconcile's answer replaces this one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Next(Option<Duration>);

impl Next {
    /// Only when something changes.
    pub const ON_CHANGE: Self = Self(None);

    /// After this long, or sooner on a change. A delay of more than a day is cut to a day.
    pub const fn after(delay: Duration) -> Self {
        Self(Some(delay))
    }

    /// The earlier of the two.
    pub fn or(self, other: Self) -> Self {
        match (self.0, other.0) {
            (Some(ours), Some(theirs)) => Self::after(ours.min(theirs)),
            (ours, theirs) => Self(ours.or(theirs)),
        }
    }

    /// The delay, if there is one.
    pub fn delay(self) -> Option<Duration> {
        self.0
    }
}
