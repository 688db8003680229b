//! Counts the calls in flight on one connection. A call lasts until the last byte of its reply has
//! been written.

use super::memory::Reservation;
use bytes::Bytes;
use parking_lot::Mutex;
use std::{sync::Arc, time::Duration};
use tokio::{
    sync::watch,
    time::{Instant, sleep_until},
};

/// Clones share the count.
#[derive(Clone, Default)]
pub(super) struct Calls {
    count: watch::Sender<usize>,
    /// When each reply that is not yet written was made.
    unwritten: Arc<Mutex<Vec<Instant>>>,
}

/// One call, which counts as in flight until this is dropped.
pub(super) struct Call {
    calls: Calls,
}

/// Owns a reply's bytes. hyper drops it once it has written them, which is the only way to learn
/// that it has.
struct Outgoing {
    bytes: Vec<u8>,
    made: Instant,
    call: Call,
    _reservation: Reservation,
}

impl Calls {
    pub(super) fn begin(&self) -> Call {
        self.count.send_modify(|count| *count += 1);
        Call {
            calls: self.clone(),
        }
    }

    pub(super) fn count(&self) -> watch::Receiver<usize> {
        self.count.subscribe()
    }

    /// Returns when the caller has left a reply unread for longer than `allowed`.
    pub(super) async fn reply_overdue(&self, allowed: Duration) {
        loop {
            // One timer serves all replies: any that is made during the sleep is due after it.
            let oldest = self.unwritten.lock().iter().min().copied();
            if oldest.is_some_and(|made| made.elapsed() >= allowed) {
                return;
            }
            sleep_until(oldest.unwrap_or_else(Instant::now) + allowed).await;
        }
    }
}

impl Call {
    /// Makes the body of the reply. The call and its reservation of memory last until that is
    /// written.
    pub(super) fn reply(self, bytes: Vec<u8>, reservation: Reservation) -> Bytes {
        let made = Instant::now();
        self.calls.unwritten.lock().push(made);
        Bytes::from_owner(Outgoing {
            bytes,
            made,
            call: self,
            _reservation: reservation,
        })
    }
}

impl Drop for Outgoing {
    fn drop(&mut self) {
        let mut unwritten = self.call.calls.unwritten.lock();
        if let Some(index) = unwritten.iter().position(|made| *made == self.made) {
            unwritten.swap_remove(index);
        }
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        self.calls.count.send_modify(|count| *count -= 1);
    }
}

impl AsRef<[u8]> for Outgoing {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}
