//! Conversion, its property checks and what leans on it, on small kinds of their own.
#![allow(clippy::unwrap_used, clippy::panic)]

mod admission;
mod checks;
mod computed;
mod fixtures;
mod lists;
mod managed_fields;
mod moves;
mod shapes;
mod versions;
mod whole;
mod whole_losses;
