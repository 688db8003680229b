//! Finds out what a migration would move, and what stands in its way. Nothing here writes.

mod old_controllers;
mod permissions;
mod planner;
mod report;
mod warnings;

pub(crate) use planner::Planner;
pub use report::{Finding, Plan};
