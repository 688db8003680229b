//! The limit on connections. When it is reached, the one that has been idle longest gives way.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::SeqCst},
};
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};

pub(super) struct Places {
    free: Arc<Semaphore>,
    /// A wake-up outlives the need if a place comes free by itself. This says whether the need still stands.
    is_wanted: AtomicBool,
    idlers: Notify,
}

impl Places {
    pub(super) fn new(count: usize) -> Self {
        Self {
            free: Arc::new(Semaphore::new(count)),
            is_wanted: AtomicBool::new(false),
            idlers: Notify::new(),
        }
    }

    /// For one caller at a time.
    pub(super) async fn take(&self) -> Option<OwnedSemaphorePermit> {
        if self.free.available_permits() == 0 {
            self.is_wanted.store(true, SeqCst);
            self.idlers.notify_one();
        }
        let place = self.free.clone().acquire_owned().await.ok();
        self.is_wanted.store(false, SeqCst);
        place
    }

    /// Ends when the idle connection that awaits it must give up its place.
    pub(super) async fn wanted(&self) {
        loop {
            self.idlers.notified().await;
            if self.is_wanted.swap(false, SeqCst) {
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
    async fn nobody_gives_way_for_a_newcomer_that_has_found_a_place() {
        let places = Places::new(1);
        let busy = places.take().await;
        let mut newcomer = pin!(places.take());
        assert!(newcomer.as_mut().now_or_never().is_none());
        drop(busy);
        let _place = newcomer.await;
        assert!(places.wanted().now_or_never().is_none());
    }
}
