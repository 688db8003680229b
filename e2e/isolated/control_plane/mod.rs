//! The ControlPlane kind, on loopback hosts with real etcd members.

mod by_hand;
pub mod hosts;
