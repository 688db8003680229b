//! How a server joins its cluster with kubeadm.
//!
//! A provider whose servers boot with cloud-init needs none of this, since its `create` is handed
//! user data. [`Join`] and [`script()`] are for one that runs `kubeadm join` itself, as the SSH
//! provider does.

mod cloud_config;
mod cluster_info;
mod digest;
mod join;
mod script;
pub mod token;
mod user_data;

pub use cluster_info::ClusterInfo;
pub use digest::sha256;
pub(crate) use join::require_effect;
pub use join::{Join, check_machine, check_node_name, parse_version};
pub use script::script;
pub(crate) use user_data::UserData;
