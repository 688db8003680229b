//! A CRD's schema, in a form that admission and conversion can walk.

mod prune;
mod structure;

pub(crate) use structure::{Merge, Schema, Shape};
