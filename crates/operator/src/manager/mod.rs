//! Runs an operator's webhooks and controllers in one process. `run` is the place to start reading.

mod controller_runtime;
mod controllers;
mod endpoints;
mod error;
mod options;
mod pause;
mod run;

pub use error::ManagerError;
pub use options::ManagerOptions;
