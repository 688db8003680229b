//! A tree from each Cluster down to its Nodes, which says what keeps any of them from being ready.
//!
//! Fill a [`Snapshot`] with listed objects, and ask it for its [`Row`]s:
//!
//! ```
//! use serde_json::{json, value::to_raw_value};
//! use slipway::overview::{Kind, Snapshot};
//!
//! let cluster = json!({"metadata": {"namespace": "default", "name": "demo"}, "spec": {}});
//! let mut snapshot = Snapshot::default();
//! snapshot.add(Kind::Cluster, &to_raw_value(&cluster)?);
//!
//! let rows = snapshot.rows(None);
//! assert_eq!(rows[0].name, "demo");
//! assert_eq!(rows[0].reason, "NoStatus");
//! # Ok::<(), serde_json::Error>(())
//! ```

mod health;
mod providers;
mod row;
mod snapshot;
mod tree;

#[cfg(test)]
mod tests;

pub use providers::provider_row;
pub use row::{Kind, Replicas, Row};
pub use snapshot::Snapshot;
pub use tree::Target;
