//! Lets one urgent reconcile have the API server to itself for a moment.
//!
//! A busy server answers each request behind all the others in flight, and a new object needs several in a row.

use parking_lot::Mutex;
use std::{sync::Arc, time::Duration};
use tokio::time::{Instant, timeout};
use tokio_util::sync::{CancellationToken, DropGuard};

/// Enough for a few writes, and the most that a slow provider can cost the others.
const LONGEST: Duration = Duration::from_millis(500);

/// Clones share it.
#[derive(Clone, Default)]
pub(crate) struct RightOfWay(Arc<Mutex<Option<Turn>>>);

struct Turn {
    ended: CancellationToken,
    next_from: Instant,
}

/// The others wait until this is used or dropped.
pub(super) struct Taken {
    way: RightOfWay,
    since: Instant,
    _others_wait: DropGuard,
}

impl RightOfWay {
    /// `None` during another's turn, and for as long again, so that the others have at least half of the time.
    pub(super) fn take(&self) -> Option<Taken> {
        let mut last = self.0.lock();
        let since = Instant::now();
        let ended = CancellationToken::new();
        if last.as_ref().is_some_and(|last| since < last.next_from) {
            return None;
        }
        *last = Some(Turn {
            ended: ended.clone(),
            next_from: since + 2 * LONGEST,
        });
        Some(Taken {
            way: self.clone(),
            since,
            _others_wait: ended.drop_guard(),
        })
    }

    /// Waits out the current turn. It holds nothing, so a future that is left unpolled stops nobody.
    pub(super) async fn give_way(&self) {
        let Some(ended) = self.0.lock().as_ref().map(|turn| turn.ended.clone()) else {
            return;
        };
        ended.cancelled().await;
    }
}

impl Taken {
    /// Runs `work`, and holds the others up for the start of it.
    pub(super) async fn use_for(self, work: impl Future<Output = ()>) {
        let mut work = Box::pin(work);
        if timeout(LONGEST, &mut work).await.is_err() {
            drop(self);
            work.await;
        } else if let Some(turn) = self.way.0.lock().as_mut() {
            turn.next_from = Instant::now() + self.since.elapsed();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use tokio::time::sleep;

    #[tokio::test(start_paused = true)]
    async fn others_wait_briefly_and_then_get_as_long() {
        for (work, waited, next_turn) in [
            (0, 0, 0),
            (100, 100, 200),
            (700, 500, 1000),
            (9000, 500, 1000),
        ] {
            let way = RightOfWay::default();
            let started = Instant::now();
            let urgent = way
                .take()
                .unwrap()
                .use_for(sleep(Duration::from_millis(work)));
            let other = async {
                way.give_way().await;
                assert_eq!(started.elapsed().as_millis(), waited);
                while way.take().is_none() {
                    sleep(Duration::from_millis(10)).await;
                }
                assert_eq!(started.elapsed().as_millis(), next_turn);
            };
            tokio::join!(urgent, other);
            assert!(started.elapsed().as_millis() >= work.into());
        }
    }
}
