//! Reads a request body within the limits.

use super::{Rejection, memory::Share};
use bytes::{Buf, BufMut};
use futures::{Stream, TryStreamExt};
use http::StatusCode;
use std::time::Duration;
use tokio::time::timeout;

pub(super) trait Chunks:
    Stream<Item = Result<Self::Chunk, warp::Error>> + Send + Unpin + 'static
{
    type Chunk: Buf + Send;
}

impl<B: Buf + Send, S: Stream<Item = Result<B, warp::Error>> + Send + Unpin + 'static> Chunks
    for S
{
    type Chunk = B;
}

/// The stream itself is capped, as a body need not declare its length. `share` grows only with what has arrived.
pub(super) async fn read(
    chunks: &mut impl Chunks,
    declared_bytes: Option<u64>,
    max_bytes: usize,
    allowed: Duration,
    share: &mut Share,
) -> Result<Vec<u8>, Rejection> {
    let too_large = || {
        Rejection(
            StatusCode::PAYLOAD_TOO_LARGE,
            format!("this path takes at most {max_bytes} bytes"),
        )
    };
    if declared_bytes.is_some_and(|declared| declared > max_bytes as u64) {
        return Err(too_large());
    }
    let read = async {
        let mut body = Vec::new();
        while let Some(chunk) = chunks.try_next().await.map_err(Rejection::malformed)? {
            let bytes = body.len() + chunk.remaining();
            if bytes > max_bytes {
                return Err(too_large());
            }
            share.resize(bytes)?;
            body.put(chunk);
        }
        Ok(body)
    };
    let too_slow = |_| {
        Rejection(
            StatusCode::REQUEST_TIMEOUT,
            format!("the body took longer than {allowed:?}"),
        )
    };
    timeout(allowed, read).await.map_err(too_slow)?
}

/// Reads what is left of a refused body. Closing on unread data would reset the connection, and lose the refusal.
pub(super) async fn discard(mut chunks: impl Chunks, allowed: Duration) {
    timeout(allowed, async {
        while let Ok(Some(_)) = chunks.try_next().await {}
    })
    .await
    .ok();
}
