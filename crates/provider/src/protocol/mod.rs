//! The protocol by which a manager calls a provider that runs beside it: JSON over TLS.
//!
//! `docs/provider-protocol.md` explains it. [`Remote`](crate::Remote) is the manager's side, and
//! the crate `slipway-provider-server` is a provider's.

mod call;
mod messages;
mod openapi;

pub use call::{Call, INFO_PATH, VERSION};
pub use messages::{ConfigFault, ErrorReply, Info, Outcome, Reply, Request};
pub use openapi::openapi;

/// The key of the token in a Provider's Secret, and so the name of its file where that is mounted.
pub const TOKEN_KEY: &str = "token";

/// A new token, by which a provider can know the manager.
pub fn new_token() -> Result<String, crate::Error> {
    crate::bootstrap::token::random_hex::<32>()
}
