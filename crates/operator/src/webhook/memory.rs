//! The memory that all bodies and replies share.

use super::{Limits, Rejection};
use http::StatusCode;
use parking_lot::Mutex;
use std::sync::Arc;

pub(super) struct Memory {
    limits: Limits,
    pub(super) used: Mutex<usize>,
}

/// One call's part of the memory, until it is dropped.
pub(super) struct Share {
    memory: Arc<Memory>,
    bytes: usize,
}

impl Memory {
    pub(super) fn new(limits: Limits) -> Arc<Self> {
        Arc::new(Self {
            limits,
            used: Mutex::new(0),
        })
    }

    pub(super) fn share(self: &Arc<Self>) -> Share {
        Share {
            memory: self.clone(),
            bytes: 0,
        }
    }
}

impl Share {
    /// Never waits: calls that each held a part and waited for more would wait for one another.
    pub(super) fn resize(&mut self, bytes: usize) -> Result<(), Rejection> {
        let limits = &self.memory.limits;
        let mut used = self.memory.used.lock();
        let kept_free = if bytes > limits.small_bytes {
            limits.reserved_bytes
        } else {
            0
        };
        let total = *used - self.bytes + bytes;
        if bytes > self.bytes && total + kept_free > limits.buffered_bytes {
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

impl Drop for Share {
    fn drop(&mut self) {
        *self.memory.used.lock() -= self.bytes;
    }
}
