//! A deployment's rollout: its [`progress`](fn@progress), its [`History`], and the [`Edit`]s that
//! pause, resume, restart or undo it.

mod edit;
mod error;
mod history;
mod progress;

#[cfg(test)]
mod tests;

pub use crate::implied_status::{complete_deployment, is_rolled_out_elsewhere};
pub use edit::{Edit, pause, restart, resume, undo};
pub use error::{DecodeSetError, Error};
pub use history::{History, Revision, decode_set};
pub(crate) use progress::deadline_exceeded;
pub use progress::{Progress, progress};
