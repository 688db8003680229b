//! The result of reading manifests.

use super::{
    error::{Cause, ReadError},
    origin::Origin,
};
use serde_json::Value;
use std::fmt;

/// One object from a manifest file. It has an `apiVersion` and a `kind`, but nothing else about it
/// has been checked.
#[derive(Clone)]
#[non_exhaustive]
pub struct Manifest {
    /// The object. Only its kind and name show in `Debug`, as it may be a Secret.
    pub object: Value,
    /// Where it was written.
    pub origin: Origin,
}

impl fmt::Debug for Manifest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Manifest")
            .field("kind", &self.object["kind"].as_str())
            .field("name", &self.object["metadata"]["name"].as_str())
            .field("origin", &self.origin)
            .finish_non_exhaustive()
    }
}

/// The objects that could be read, and why the rest could not.
///
/// Check that `errors` is empty before changing a cluster. Otherwise you may apply only a part of
/// what the user meant.
#[derive(Debug, Default)]
#[non_exhaustive]
#[must_use]
pub struct Input {
    /// The objects in their order, with lists replaced by their items.
    pub manifests: Vec<Manifest>,
    /// The errors. After bad syntax or an exceeded limit, the rest of that file is not read. Any
    /// other error affects only one document or list item.
    pub errors: Vec<ReadError>,
}

impl Input {
    pub(super) fn add_error(&mut self, origin: Origin, cause: Cause) {
        self.errors.push(ReadError { origin, cause });
    }
}
