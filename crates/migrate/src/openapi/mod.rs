//! Turns a server's OpenAPI document into CRDs.

mod fetch;
mod generate;
mod routes;
mod structural;

pub(crate) use fetch::generate_from_server;
pub use generate::{GeneratedCrds, generate_crds};
