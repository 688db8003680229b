//! Serves Rust actuators over the provider protocol, so that they run beside the stock manager.
//!
//! ```no_run
//! use slipway_provider::{Providers, Simulated};
//!
//! fn main() -> std::process::ExitCode {
//!     slipway_provider_server::main(Simulated::add_to(Providers::default()))
//! }
//! ```
//!
//! [`main`] is a whole program. [`Args`] is the same as a subcommand, and [`Server`] is for a
//! program that has a command line of its own.

mod answer;
mod command;
mod refusal;
mod routes;
mod server;

pub use command::{Args, main};
pub use server::{Server, StartError};
pub use slipway_provider as provider;
