//! Writes learned rules into plain CRDs, as schema keywords and CEL.

mod cel;
mod immutable_parts;
mod judge;
mod keywords;
mod lists;

pub use judge::write_rules;
