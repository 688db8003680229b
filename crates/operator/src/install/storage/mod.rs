//! Moves objects to a new stored version, and takes a retired version out of a CRD.
//!
//! All of it goes by the CRDs that the cluster has, and keeps no state of its own. So it can start
//! again after a kill, and it does not matter which tool applied the CRDs.

mod change;
mod crd;
mod object;
mod owner_references;
mod relabel;
mod retire;
mod retry;
mod rewrite;
mod sweep;

pub use change::StorageChange;
pub(super) use retire::{Retirement, retire};
pub(super) use rewrite::describe_rewrite;
