//! Writes objects straight to the cluster's etcd, which is the only way to keep their UIDs.

mod client;
mod options;

pub(crate) use client::{Etcd, Write};
pub use options::EtcdOptions;
