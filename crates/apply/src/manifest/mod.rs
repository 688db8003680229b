//! Reads manifests as kubectl does, and remembers where each object came from.
//!
//! [`read`] takes files and folders, and [`parse`] takes bytes:
//!
//! ```
//! use slipway_apply::manifest;
//!
//! let input = manifest::parse("a.yaml", b"# Ours\napiVersion: v1\nkind: Secret\n");
//! assert!(input.errors.is_empty());
//! assert_eq!(input.manifests[0].origin.to_string(), "a.yaml:2: document 1");
//! ```

mod document;
mod error;
mod files;
mod input;
mod json;
mod limits;
mod lists;
mod origin;
mod parser;
mod scalar;
mod yaml;

#[cfg(test)]
mod tests;

pub use error::{Cause, ReadError};
pub use files::{Folders, read, read_document, read_settings};
pub use input::{Input, Manifest};
pub use origin::Origin;
pub use parser::parse;
