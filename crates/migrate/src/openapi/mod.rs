//! Turns a server's OpenAPI document into CRDs.
//!
//! The document gives each kind's versions and schemas. A running server adds what no document has:
//! its tables, the field selectors that it takes, and what its stored objects allow.

mod columns;
mod draft;
mod fetch;
mod field_path;
mod generate;
mod inspect;
mod kind_version;
mod lists;
mod routes;
mod scale;
mod selectors;
mod structural;
mod table;
mod versions;

pub(crate) use fetch::{Depth, generate_from_server};
pub use generate::{GeneratedCrds, generate_crds, groups_in};
