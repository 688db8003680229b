//! Takes an operator through four releases on a real control plane: it adds v2, stores it, and
//! retires v1.
#![allow(clippy::unwrap_used)]

mod cluster;
mod dependents;
mod isolated;
mod orphan;
mod policy;
mod releases;
mod retiring;
mod storing;
