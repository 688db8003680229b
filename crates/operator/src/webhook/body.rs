//! Reads a request body within the limits on size, time and memory.

use super::{memory::Reservation, review::Rejection};
use bytes::{Buf, BufMut};
use futures::{Stream, TryStreamExt};
use http::StatusCode;
use std::time::Duration;
use tokio::time::timeout;

/// A request body as warp streams it. warp's own type for this cannot be named.
pub(super) trait Chunks:
    Stream<Item = Result<Self::Chunk, warp::Error>> + Send + Unpin + 'static
{
    type Chunk: Buf + Send;
}

impl<B, S> Chunks for S
where
    B: Buf + Send,
    S: Stream<Item = Result<B, warp::Error>> + Send + Unpin + 'static,
{
    type Chunk = B;
}

/// Reads a whole body, and grows `reservation` to cover it.
///
/// A declared length is used only to refuse a body early. Memory is reserved as the bytes arrive,
/// so that a caller cannot exhaust the budget by declaring bodies that it never sends.
pub(super) async fn read(
    chunks: &mut impl Chunks,
    declared_bytes: Option<u64>,
    max_bytes: usize,
    time_limit: Duration,
    reservation: &mut Reservation,
) -> Result<Vec<u8>, Rejection> {
    if declared_bytes.is_some_and(|declared| declared > max_bytes as u64) {
        return Err(too_large(max_bytes));
    }
    match timeout(time_limit, read_to_end(chunks, max_bytes, reservation)).await {
        Ok(result) => result,
        Err(_) => Err(Rejection(
            StatusCode::REQUEST_TIMEOUT,
            format!("the body took longer than {time_limit:?}"),
        )),
    }
}

async fn read_to_end(
    chunks: &mut impl Chunks,
    max_bytes: usize,
    reservation: &mut Reservation,
) -> Result<Vec<u8>, Rejection> {
    let mut body = Vec::new();
    while let Some(chunk) = chunks.try_next().await.map_err(Rejection::malformed)? {
        let total_bytes = body.len() + chunk.remaining();
        if total_bytes > max_bytes {
            return Err(too_large(max_bytes));
        }
        reservation.resize(total_bytes)?;
        body.put(chunk);
    }
    Ok(body)
}

fn too_large(max_bytes: usize) -> Rejection {
    Rejection(
        StatusCode::PAYLOAD_TOO_LARGE,
        format!("this path takes at most {max_bytes} bytes"),
    )
}

/// Reads and drops the rest of a refused body.
///
/// Closing a socket that has unread data resets the connection, and the caller would never see why
/// it was refused.
pub(super) async fn discard(mut chunks: impl Chunks, time_limit: Duration) {
    let read_all = async { while let Ok(Some(_chunk)) = chunks.try_next().await {} };
    timeout(time_limit, read_all).await.ok();
}
