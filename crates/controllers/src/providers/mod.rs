//! The providers that a manager can call: those compiled in, and those that Providers register.
//!
//! [`Registry`] says which there are right now. The [`ProviderController`] only
//! reports: a Provider takes effect as soon as the cache shows it.

mod admission;
mod controller;
mod deletion;
mod descriptions;
mod gauges;
mod leaks;
mod listing;
mod registry;
mod resolver;

pub(crate) use admission::Verdicts;
pub(crate) use controller::ProviderController;
pub(crate) use deletion::check_deletion;
pub(crate) use descriptions::{Described, Descriptions};
pub(crate) use registry::Registry;
