//! Finds valid objects of a kind, from nothing but its schema and the server's refusals.

mod grow;
pub(crate) mod messages;
mod moves;
mod prober;
mod repair;
mod sample;
mod values;

pub use grow::Examples;
pub(crate) use grow::{grow, merged};
pub(crate) use prober::{Prober, Trial};
pub(crate) use repair::repair;
pub use sample::Sampler;
pub(crate) use values::{GARBAGE, WILDCARD, starter};

use crate::{Error, Server, Subject};
use serde_json::Value;

/// Valid objects that between them set every field that the server lets a client set.
///
/// `starts` are objects that are likely to be valid, such as samples. Their values are tried where
/// made-up ones are refused, so those values can appear in the examples.
pub async fn explore(
    server: &Server,
    subject: &Subject,
    starts: &[Value],
) -> Result<Examples, Error> {
    grow(&Prober::new(server, subject), starts).await
}
