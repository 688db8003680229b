//! How a server joins its cluster with kubeadm.
//!
//! A provider whose servers boot with cloud-init needs none of this, since its `create` is handed
//! user data. [`Join`] and [`script()`] are for one that runs `kubeadm join` itself, as the SSH
//! provider does. A ControlPlane sends its members a [`MemberSetup`].

mod cloud_config;
mod cluster_info;
mod digest;
mod hand_over;
mod join;
mod member;
mod preconditions;
mod script;
pub mod token;
mod user_data;

pub use cluster_info::ClusterInfo;
pub use digest::sha256;
pub use hand_over::{Delivery, HandOver};
pub use join::Join;
pub use member::{MemberRole, MemberSetup};
pub(crate) use preconditions::require_effect;
pub use preconditions::{check_machine, check_node_name, parse_version};
pub use script::script;
pub(crate) use user_data::UserData;
