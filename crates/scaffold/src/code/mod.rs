//! Turns text from elsewhere into Rust source, in which it stays text.

pub(crate) mod comments;
pub(crate) mod identifiers;
pub(crate) mod literals;
pub(crate) mod rustfmt;
