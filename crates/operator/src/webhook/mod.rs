//! The mutating, validating and conversion webhooks, served by warp over rustls.

mod admission;
mod body;
mod conversion;
mod routes;
mod server;

pub(crate) use routes::{Hook, Routes};
pub(crate) use server::Server;

use http::StatusCode;
use std::time::Duration;

/// What one caller can make the server spend.
#[derive(Clone, Copy, Debug)]
struct Limits {
    /// An admission review holds two objects, and the API server takes 3 MiB for each.
    admission_bytes: usize,
    /// A conversion review holds a whole list: 10,000 objects of 25 kB fit.
    conversion_bytes: usize,
    /// All bodies in memory at once.
    buffered_bytes: usize,
    connections: usize,
    /// From accepting a connection to the end of its handshake, and from there to its first request's headers.
    handshake: Duration,
    body: Duration,
    /// Longer than the API server keeps an idle connection, so that we never close one that it is about to use.
    idle: Duration,
    /// How long calls in flight get to finish when a connection is closed.
    drain: Duration,
}

const MIB: usize = 1024 * 1024;

const LIMITS: Limits = Limits {
    admission_bytes: 16 * MIB,
    conversion_bytes: 256 * MIB,
    buffered_bytes: 512 * MIB,
    connections: 512,
    handshake: Duration::from_secs(10),
    body: Duration::from_secs(15),
    idle: Duration::from_secs(120),
    drain: Duration::from_secs(10),
};

/// A call that gets an HTTP error and no review.
#[derive(Debug)]
struct Rejection(StatusCode, String);

impl Rejection {
    fn malformed(reason: impl std::fmt::Display) -> Self {
        Self(StatusCode::BAD_REQUEST, format!("malformed review: {reason}"))
    }
}

impl From<serde_json::Error> for Rejection {
    fn from(error: serde_json::Error) -> Self {
        Self::malformed(error)
    }
}

/// The envelope of both kinds of review.
#[derive(serde::Deserialize)]
#[serde(rename_all = "camelCase")]
struct Review<R> {
    api_version: String,
    kind: String,
    request: R,
}

impl<'a, R: serde::Deserialize<'a>> Review<R> {
    fn parse(body: &'a [u8], api_version: &str, kind: &str) -> Result<R, Rejection> {
        let review: Self = serde_json::from_slice(body)?;
        if (review.api_version.as_str(), review.kind.as_str()) != (api_version, kind) {
            return Err(Rejection::malformed(format!("this path takes a {kind} of {api_version}")));
        }
        Ok(review.request)
    }
}
