//! What sets and deployments have in common, as pools: their own records, waiting out a restore, and their deletion.

mod autoscaler;
pub(crate) mod records;
pub(crate) mod restore;
pub(crate) mod teardown;
