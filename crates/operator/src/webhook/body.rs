//! Reads a request body within the limits.

use super::{Limits, Rejection};
use bytes::{Buf, BufMut};
use futures::{Stream, TryStreamExt};
use http::StatusCode;
use std::{pin::pin, sync::Arc};
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::timeout,
};

/// A body, and its share of the memory that all bodies may take.
pub(super) struct Body {
    bytes: Vec<u8>,
    share: OwnedSemaphorePermit,
}

impl AsRef<[u8]> for Body {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

/// The stream itself is capped, as a body need not declare its length.
pub(super) async fn read(
    chunks: impl Stream<Item = Result<impl Buf, warp::Error>>,
    declared_bytes: Option<u64>,
    max_bytes: usize,
    memory: &Arc<Semaphore>,
    limits: &Limits,
) -> Result<Body, Rejection> {
    let too_large = || Rejection(StatusCode::PAYLOAD_TOO_LARGE, format!("this path takes at most {max_bytes} bytes"));
    if declared_bytes.is_some_and(|declared| declared > max_bytes as u64) {
        return Err(too_large());
    }
    let reserve = |bytes: usize| {
        let share = u32::try_from(bytes).ok().and_then(|bytes| memory.clone().try_acquire_many_owned(bytes).ok());
        share.ok_or_else(|| Rejection(StatusCode::TOO_MANY_REQUESTS, "too many large requests at once".to_owned()))
    };
    let read = async {
        let (mut body, mut chunks) = (Body { bytes: Vec::new(), share: reserve(0)? }, pin!(chunks));
        while let Some(chunk) = chunks.try_next().await.map_err(Rejection::malformed)? {
            if body.bytes.len() + chunk.remaining() > max_bytes {
                return Err(too_large());
            }
            body.share.merge(reserve(chunk.remaining())?);
            body.bytes.put(chunk);
        }
        Ok(body)
    };
    let too_slow = |_| Rejection(StatusCode::REQUEST_TIMEOUT, format!("the body took longer than {:?}", limits.body));
    timeout(limits.body, read).await.map_err(too_slow)?
}
