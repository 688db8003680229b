//! Property checks for a kind's conversions, on objects generated from its schemas.
//!
//! Call them from a test. They are seeded, so a failure repeats.

mod generate;
mod laws;

pub use generate::Generator;
pub use laws::{BrokenLaw, check_conversion, without_hollows};
