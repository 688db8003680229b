//! The calls in flight on one connection. A call lasts until the last of its reply has been written.

use super::memory::Share;
use bytes::Bytes;
use parking_lot::Mutex;
use std::{sync::Arc, time::Duration};
use tokio::{
    sync::watch,
    time::{Instant, sleep_until},
};

#[derive(Clone, Default)]
pub(super) struct Calls {
    count: watch::Sender<usize>,
    /// When each reply that is not yet written was made.
    unwritten: Arc<Mutex<Vec<Instant>>>,
}

/// Counts as in flight until it is dropped.
pub(super) struct Call(Calls);

/// Hyper drops this once it has written the bytes, and gives no other sign of that.
struct Outgoing {
    bytes: Vec<u8>,
    made: Instant,
    call: Call,
    _share: Share,
}

impl Calls {
    pub(super) fn begin(&self) -> Call {
        self.count.send_modify(|count| *count += 1);
        Call(self.clone())
    }

    pub(super) fn count(&self) -> watch::Receiver<usize> {
        self.count.subscribe()
    }

    /// Ends when the caller has left a reply unread for too long.
    pub(super) async fn reply_overdue(&self, allowed: Duration) {
        loop {
            // A reply that is made during the sleep is due after it, so none needs a timer of its own.
            let oldest = self.unwritten.lock().iter().min().copied();
            if oldest.is_some_and(|made| made.elapsed() >= allowed) {
                return;
            }
            sleep_until(oldest.unwrap_or_else(Instant::now) + allowed).await;
        }
    }
}

impl Call {
    /// A reply's body, which keeps the call and its memory until it is written.
    pub(super) fn reply(self, bytes: Vec<u8>, share: Share) -> Bytes {
        let made = Instant::now();
        self.0.unwritten.lock().push(made);
        Bytes::from_owner(Outgoing {
            bytes,
            made,
            call: self,
            _share: share,
        })
    }
}

impl Drop for Outgoing {
    fn drop(&mut self) {
        let mut unwritten = self.call.0.unwritten.lock();
        if let Some(place) = unwritten.iter().position(|made| *made == self.made) {
            unwritten.swap_remove(place);
        }
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        self.0.count.send_modify(|count| *count -= 1);
    }
}

impl AsRef<[u8]> for Outgoing {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}
