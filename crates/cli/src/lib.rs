//! The models behind `slipway status`, `slipway wait` and `slipway rollout`.
//!
//! They do no I/O: the command in `src/bin/slipway` lists the objects, prints the results and sends
//! the patches. Every rule that they share with the controllers comes from
//! [`slipway_controllers::inspect`].

mod decode;
mod implied_status;
pub mod overview;
pub mod relocate;
pub mod rollout;

#[cfg(test)]
mod fixtures;
