//! Finds out what a migration would move, and what stands in its way. Nothing here writes.

mod conversion;
mod copy_blockers;
mod old_controllers;
mod permissions;
mod planner;
mod report;
mod resume;
mod surface;
mod survey;
mod warnings;

pub(crate) use planner::Planner;
pub use report::{Finding, FoundRisk, Plan};
pub(crate) use survey::Validation;
