//! What callers can make the server spend. `docs/webhooks.md` states the same figures.

use std::time::Duration;

const KIB: usize = 1024;
const MIB: usize = 1024 * KIB;

#[derive(Clone, Copy, Debug)]
pub(super) struct Limits {
    /// An admission review holds two objects, and the API server takes 3 MiB for each.
    pub(super) admission_bytes: usize,
    /// A conversion review holds a whole list: 10,000 objects of 25 kB fit.
    pub(super) conversion_bytes: usize,
    /// All bodies and replies in memory at once.
    pub(super) buffered_bytes: usize,
    /// The part of that which only small calls may use, so that large lists cannot stop ordinary writes.
    pub(super) reserved_bytes: usize,
    /// A call is small up to this size.
    pub(super) small_bytes: usize,
    /// Large reviews being worked on at once. A parsed object takes many times the memory of its text.
    pub(super) large_reviews: usize,
    pub(super) connections: usize,
    /// Calls at once on one HTTP/2 connection.
    pub(super) streams: u32,
    pub(super) handshake: Duration,
    /// From the end of the handshake to the end of the first request's headers.
    pub(super) headers: Duration,
    pub(super) body: Duration,
    /// For the caller to read a reply. The API server waits no longer than this for any webhook.
    pub(super) reply: Duration,
    /// Longer than the API server keeps an idle connection, so that we never close one that it is about to use.
    pub(super) idle: Duration,
    /// How long calls in flight get to finish when a connection is closed.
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
