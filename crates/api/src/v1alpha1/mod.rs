//! The version that existing clients use. It has the fields of the 2018 aggregated server, and
//! those added in 2019.
//!
//! Parts that did not change are the types of [`v1beta1`](crate::v1beta1).

mod cluster;
mod machine;
mod machine_class;
mod machine_deployment;
mod machine_set;
mod provider;

pub use cluster::{Cluster, ClusterSpec, ClusterStatus, NewerClusterStatus};
pub use machine::{Machine, MachineSpec, MachineStatus, MachineTemplate, NewerMachineStatus};
pub use machine_class::{MachineClass, MachineClassFields};
pub use machine_deployment::{
    MachineDeployment, MachineDeploymentSpec, MachineDeploymentStatus, NewerDeploymentStatus,
};
pub use machine_set::{MachineSet, MachineSetSpec, MachineSetStatus, NewerSetStatus};
pub use provider::{EmptySource, ProviderSource, ProviderSpec};
