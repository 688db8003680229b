//! Checks to call from a test: that a kind's conversions lose nothing, and that its CRD still
//! accepts all that an earlier release did.
//!
//! Objects are generated from the schemas and a seed, so a failure repeats. `install` also uses
//! [`breaking_changes`], to refuse a downgrade.

mod compatibility;
mod generate;
mod laws;
mod pointer;

pub use compatibility::{BreakingChange, breaking_changes};
pub use generate::Generator;
pub use laws::{BrokenLaw, check_conversion, without_empty_fields};
