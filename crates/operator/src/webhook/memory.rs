//! The memory budget that all request bodies and replies share.

use super::{limits::Limits, review::Rejection};
use http::StatusCode;
use parking_lot::Mutex;
use std::sync::Arc;

/// Counts the bytes that calls hold. It allocates nothing itself.
pub(super) struct MemoryBudget {
    limits: Limits,
    pub(super) used: Mutex<usize>,
}

/// The part of the budget that one call holds. Dropping it gives the bytes back.
pub(super) struct Reservation {
    memory: Arc<MemoryBudget>,
    bytes: usize,
}

impl MemoryBudget {
    pub(super) fn new(limits: Limits) -> Arc<Self> {
        Arc::new(Self {
            limits,
            used: Mutex::new(0),
        })
    }

    /// Makes an empty reservation for a new call.
    pub(super) fn reserve(self: &Arc<Self>) -> Reservation {
        Reservation {
            memory: self.clone(),
            bytes: 0,
        }
    }
}

impl Reservation {
    /// Grows or shrinks the reservation to `bytes`, or rejects the call if the budget has no room.
    ///
    /// It never waits for room, because calls that each hold a part and wait for more can deadlock.
    pub(super) fn resize(&mut self, bytes: usize) -> Result<(), Rejection> {
        let limits = &self.memory.limits;
        let budget = if bytes > limits.small_bytes {
            limits.buffered_bytes.saturating_sub(limits.reserved_bytes)
        } else {
            limits.buffered_bytes
        };

        let mut used = self.memory.used.lock();
        let total = *used - self.bytes + bytes;
        if bytes > self.bytes && total > budget {
            return Err(Rejection(
                StatusCode::TOO_MANY_REQUESTS,
                "too many large requests at once".to_owned(),
            ));
        }
        *used = total;
        self.bytes = bytes;
        Ok(())
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        *self.memory.used.lock() -= self.bytes;
    }
}
