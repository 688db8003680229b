//! Limits the number of connections. At the limit, the one that has been idle longest is evicted.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::SeqCst},
};
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};

pub(super) struct ConnectionLimit {
    permits: Arc<Semaphore>,
    /// Wakes idle connections one at a time, in the order in which they began to wait.
    idle_connections: Notify,
    /// Whether a new connection still waits for an eviction. `Notify` keeps a wake-up that nobody
    /// was waiting for, and by the time that is delivered, a connection may have closed by itself.
    needs_eviction: AtomicBool,
}

impl ConnectionLimit {
    pub(super) fn new(max_connections: usize) -> Self {
        Self {
            permits: Arc::new(Semaphore::new(max_connections)),
            idle_connections: Notify::new(),
            needs_eviction: AtomicBool::new(false),
        }
    }

    /// Waits for a permit for a new connection, and evicts an idle one if none is free.
    ///
    /// Only the accept loop may call this, because the flag can track only one waiter.
    pub(super) async fn acquire(&self) -> Option<OwnedSemaphorePermit> {
        if self.permits.available_permits() == 0 {
            self.needs_eviction.store(true, SeqCst);
            self.idle_connections.notify_one();
        }
        let permit = self.permits.clone().acquire_owned().await.ok();
        self.needs_eviction.store(false, SeqCst);
        permit
    }

    /// Completes when the caller must close its connection. Await it only while that is idle.
    pub(super) async fn evicted(&self) {
        loop {
            self.idle_connections.notified().await;
            if self.needs_eviction.swap(false, SeqCst) {
                return;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use futures::FutureExt;
    use std::pin::pin;

    #[tokio::test]
    async fn no_connection_is_evicted_once_the_new_one_has_a_permit() {
        let limit = ConnectionLimit::new(1);
        let busy = limit.acquire().await;
        let mut waiting = pin!(limit.acquire());
        assert!(waiting.as_mut().now_or_never().is_none());

        drop(busy);
        let _permit = waiting.await;
        assert!(limit.evicted().now_or_never().is_none());
    }
}
