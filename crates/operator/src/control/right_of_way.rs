//! Lets one urgent reconcile have the API server to itself for a moment.
//!
//! A busy server answers each request behind all the others in flight, and a new object needs several in a row.

use std::{pin::pin, sync::Arc, time::Duration};
use tokio::{
    sync::RwLock,
    time::{Instant, sleep, timeout},
};

/// Enough for a few writes, and the most that a slow provider can cost the others.
const LONGEST: Duration = Duration::from_millis(500);

/// Clones share it.
#[derive(Clone, Default)]
pub(crate) struct RightOfWay(Arc<RwLock<()>>);

impl RightOfWay {
    /// Runs `work`, and holds the others up for the start of it.
    ///
    /// It then waits for as long again, so that a caller in a loop leaves them half of the time.
    pub(super) async fn take_for(&self, work: impl Future<Output = ()>) {
        let (others_wait, started, mut work) = (self.0.write().await, Instant::now(), pin!(work));
        let is_done = timeout(LONGEST, &mut work).await.is_ok();
        drop(others_wait);
        let rest = sleep(started.elapsed());
        if !is_done {
            work.await;
        }
        rest.await;
    }

    /// Waits while somebody has it.
    pub(super) async fn give_way(&self) {
        drop(self.0.read().await);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn others_wait_briefly_and_then_get_as_long() {
        for (work_millis, expected) in [(0, [0, 0]), (100, [200, 100]), (700, [1000, 500]), (9000, [9000, 500])] {
            let (way, started) = (RightOfWay::default(), Instant::now());
            let urgent = async {
                way.take_for(sleep(Duration::from_millis(work_millis))).await;
                started.elapsed().as_millis()
            };
            let other = async {
                way.give_way().await;
                started.elapsed().as_millis()
            };
            assert_eq!(<[_; 2]>::from(tokio::join!(biased; urgent, other)), expected);
        }
    }
}
