//! The mutating, validating and conversion webhooks, served by warp over rustls.

mod admission;
mod body;
mod calls;
mod conversion;
mod limits;
mod lock;
mod memory;
mod places;
mod review;
mod routes;
mod server;
#[cfg(test)]
mod tests;

pub(crate) use routes::{Hook, Routes};
pub(crate) use server::Server;

use limits::{LIMITS, Limits};
use review::{Rejection, Review};
