//! The limits on the memory, time and connections that callers can make the server use.
//!
//! `docs/webhooks.md` states the same figures.

use std::time::Duration;

const KIB: usize = 1024;
const MIB: usize = 1024 * KIB;

#[derive(Clone, Copy, Debug)]
pub(super) struct Limits {
    /// The largest admission review. It holds two objects, each of up to 3 MiB.
    pub(super) admission_bytes: usize,
    /// The largest conversion review. It holds a whole list, and 10,000 objects of 25 kB fit.
    pub(super) conversion_bytes: usize,
    /// The memory budget for all bodies and replies together.
    pub(super) buffered_bytes: usize,
    /// The part of the budget that only small calls may use, so that large lists cannot block
    /// ordinary writes.
    pub(super) reserved_bytes: usize,
    /// The size up to which a call counts as small.
    pub(super) small_bytes: usize,
    /// How many large reviews are processed at once. The budget counts only their text, and a
    /// parsed object takes many times as much memory.
    pub(super) large_reviews: usize,
    /// How many connections may be open at once.
    pub(super) connections: usize,
    /// How many calls one HTTP/2 connection may have in flight.
    pub(super) streams: u32,
    /// The timeout for the TLS handshake.
    pub(super) handshake: Duration,
    /// The timeout from the end of the handshake to the end of the first request's headers.
    pub(super) headers: Duration,
    /// The timeout for receiving a request's body.
    pub(super) body: Duration,
    /// The timeout for the caller to read a reply. The API server waits no longer for any webhook.
    pub(super) reply: Duration,
    /// The idle timeout. It is longer than the API server's own, so that we never close a
    /// connection that the API server is about to use.
    pub(super) idle: Duration,
    /// How long the calls in flight get to finish during a connection's graceful shutdown.
    pub(super) drain: Duration,
}

pub(super) const LIMITS: Limits = Limits {
    admission_bytes: 16 * MIB,
    conversion_bytes: 256 * MIB,
    buffered_bytes: 576 * MIB,
    reserved_bytes: 32 * MIB,
    small_bytes: 64 * KIB,
    large_reviews: 4,
    connections: 512,
    streams: 200,
    handshake: Duration::from_secs(10),
    headers: Duration::from_secs(10),
    body: Duration::from_secs(15),
    reply: Duration::from_secs(30),
    idle: Duration::from_secs(120),
    drain: Duration::from_secs(10),
};

// The largest conversion must fit beside its reply.
const _: () = assert!(2 * LIMITS.conversion_bytes + LIMITS.reserved_bytes < LIMITS.buffered_bytes);
