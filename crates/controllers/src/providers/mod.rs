//! The providers that a manager can call: those compiled in, and those that Providers register.
//!
//! [`Registry`] says which there are right now. [`Registrations`] is the Provider controller, which
//! only reports: a Provider takes effect as soon as the cache shows it.

pub(crate) mod admission;
mod controller;
mod descriptions;
mod leaks;
mod registry;
mod resolver;

pub(crate) use controller::Registrations;
pub(crate) use descriptions::{Described, Descriptions};
pub(crate) use registry::Registry;
