//! Checks to call from a test: that a kind's conversions lose nothing, and that its CRD still
//! accepts all that an earlier release did.
//!
//! Objects are generated from the schemas and a seed, so a failure repeats. `install` also uses
//! [`breaking_changes`], to refuse a downgrade.

mod check;
mod compatibility;
mod data;
mod generate;
mod laws;
mod shrink;

pub use check::{BrokenLaw, check_conversion};
pub use compatibility::{BreakingChange, breaking_changes};
pub use data::without_empty_fields;
pub use generate::Generator;
