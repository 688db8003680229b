//! The ControlPlane kind, on loopback hosts with real etcd members.
//!
//! A cluster is costly to build, so each test takes one through several steps.

mod adoption;
mod by_hand;
mod certificates;
mod cloud;
mod cloud_init;
mod failed_joins;
mod fixture;
pub mod hosts;
mod keys;
mod life_cycle;
mod repair;
mod rights;
mod upgrade;
mod writer;
