//! The mutating, validating and conversion webhooks, served by warp over rustls.

mod admission;
mod body;
mod calls;
mod connection_limit;
mod conversion;
mod hook;
mod limits;
mod memory;
mod review;
mod routes;
mod server;
#[cfg(test)]
mod tests;

pub(crate) use hook::Hook;
pub(crate) use routes::Routes;
pub(crate) use server::Server;
