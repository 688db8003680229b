//! Defaults and checks that are stated as data, field by field.
//!
//! An operator gives a [`FieldRules`] table to its kind. A tool that learns or translates rules
//! works on the table's [`Rule`]s.

mod faults;
mod format;
mod rule;
mod table;

pub use format::{Format, Pattern};
pub use rule::{Check, Rule, is_empty};
pub use table::FieldRules;
