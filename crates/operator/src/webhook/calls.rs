//! The calls in flight on one connection. A call lasts until the last of its reply has been written.

use super::memory::Share;
use bytes::Bytes;
use std::time::Duration;
use tokio::{
    sync::{oneshot, watch},
    time::timeout,
};
use tokio_util::sync::CancellationToken;

#[derive(Clone, Default)]
pub(super) struct Calls {
    count: watch::Sender<usize>,
    unread: CancellationToken,
}

/// Counts as in flight until it is dropped.
pub(super) struct Call(Calls);

/// Hyper drops this once it has written the bytes, and gives no other sign of that.
struct Outgoing {
    bytes: Vec<u8>,
    _held: (Call, Share, oneshot::Sender<()>),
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
    pub(super) async fn reply_overdue(&self) {
        self.unread.cancelled().await;
    }
}

impl Call {
    /// A reply's body, which keeps the call and its memory until it is written.
    pub(super) fn reply(self, bytes: Vec<u8>, share: Share, allowed: Duration) -> Bytes {
        let ((writing, written), unread) = (oneshot::channel(), self.0.unread.clone());
        tokio::spawn(async move {
            if timeout(allowed, written).await.is_err() {
                unread.cancel();
            }
        });
        Bytes::from_owner(Outgoing { bytes, _held: (self, share, writing) })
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
