//! Tests of the whole kind and operator. The planner's tests are in `src/plan.rs`.
#![allow(clippy::unwrap_used)]

mod conversion;
mod isolated;
mod schedules;
mod validation;
