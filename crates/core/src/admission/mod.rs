//! Defaulting and validation of requests, as pure functions.
//!
//! Rules are written once, against the stored version. For each request, admission prunes what
//! the client sent, converts it to the stored version, decodes it and runs the rules. It then
//! translates the defaults and the faults' paths back to the client's version.
//!
//! The entry points are [`Kind::mutate`](crate::Kind::mutate) and
//! [`Kind::validate`](crate::Kind::validate).

mod annotations;
mod apply;
mod depth;
mod managed_fields;
mod metadata;
mod mutate;
mod offline;
mod originals;
mod prepare;
mod read;
mod request;
mod scale;
mod unconverted;
mod validate;
mod verdict;

pub use crate::rules::{Defaulter, Validator};
pub use read::{ManagedFields, read_object};
pub use request::Request;
pub use verdict::Verdict;
