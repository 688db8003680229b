//! Controllers, and the machinery that calls them.

mod context;
mod events;
mod gathering;
mod lanes;
mod merge_patch;
mod queue;
mod right_of_way;
mod runner;
mod writer;

pub use context::Context;
pub use events::EventType;
pub use gathering::let_events_gather;
pub use queue::Queue;
pub(crate) use runner::{Runner, prepare};
pub use writer::{WriteError, Writer};

use crate::Cached;
use std::{sync::Arc, time::Duration};

/// Why a reconcile failed. The object is tried again, after a pause that grows with each failure.
pub type ReconcileError = Box<dyn std::error::Error + Send + Sync>;

/// Brings objects of one kind to their desired state.
///
/// One object is never reconciled twice at once, nor again before the caches show all that its last reconcile wrote
/// through its [`Writer`]. A panic costs that one reconcile.
pub trait Controller: Send + Sync + 'static {
    /// The kind, at its stored version. Every change to an object queues it.
    type Object: Cached;

    /// Whether its own writes to an object queue that object again. One that reports on many children can say no.
    const REVISITS_OWN_WRITES: bool = true;

    /// Takes the next step for one object. It must not block, since the webhooks may share its thread.
    fn reconcile(
        &self,
        object: Arc<Self::Object>,
        writer: &Writer,
    ) -> impl Future<Output = Result<Next, ReconcileError>> + Send;

    /// Arranges for other events to queue objects, usually through [`Cache::on_change`](crate::Cache::on_change).
    fn watch(&self, _queue: &Queue) {}

    /// Objects with the same group take turns, and each sees what the one before it wrote.
    fn group(&self, _object: &Self::Object) -> Option<String> {
        None
    }

    /// Whether reconciling it would take many writes. Few such run at once, so that small work never waits for them.
    fn is_bulk(&self, _object: &Self::Object) -> bool {
        false
    }

    /// Whether somebody is likely to be waiting for an object that has just appeared.
    ///
    /// It then skips the queue, unless another has just done so, and all other controllers' and objects' creates,
    /// updates and deletes wait for up to half a second.
    fn is_urgent(&self, _new: &Self::Object) -> bool {
        false
    }
}

/// When to reconcile an object again if nothing changes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Next(Option<Duration>);

impl Next {
    /// Only when something changes.
    pub const ON_CHANGE: Self = Self(None);

    /// After this long, or sooner on a change.
    pub const fn after(delay: Duration) -> Self {
        Self(Some(delay))
    }

    /// The earlier of the two.
    pub fn or(self, other: Self) -> Self {
        Self(self.0.into_iter().chain(other.0).min())
    }

    /// The delay, if there is one.
    pub fn delay(self) -> Option<Duration> {
        self.0
    }
}
