//! The fleet as people see it: a tree from each Cluster down to its Nodes, and what keeps any of it from being ready.
//!
//! It does no I/O. Fill a [`Snapshot`] with listed objects, and ask it for its [`Row`]s.

mod health;
mod row;
mod snapshot;
mod tree;

#[cfg(test)]
mod tests;

pub use row::{Kind, Replicas, Row};
pub use snapshot::Snapshot;
pub(crate) use snapshot::decode;
pub use tree::Target;
