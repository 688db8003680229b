//! The stored and preferred version. Controllers, defaults and validation use only this one.
//!
//! Every field is optional in the schema, so that the webhook can report all missing fields at
//! once. Where a field has a default, a method of the same name returns its effective value, even
//! on an object that never went through admission.
//!
//! The doc comments of these types and their fields are also the descriptions in the CRDs.

mod bootstrap;
mod cluster;
mod cluster_addon;
mod control_plane;
mod host;
mod login;
mod machine;
mod machine_class;
mod machine_deployment;
mod machine_health_check;
mod machine_set;
mod node;
mod provider;
mod reference;
mod registered_provider;
mod strategy;
mod template;

pub use bootstrap::{Bootstrap, BootstrapCommand, BootstrapFile, JoinSettings, SecretValue};
pub use cluster::{
    ApiEndpoint, Cluster, ClusterNetwork, ClusterSpec, ClusterStatus, NetworkRanges,
};
pub use cluster_addon::{
    AddonClusterStatus, AddonEntry, ClusterAddon, ClusterAddonSpec, ClusterAddonStatus,
    IgnoredFields,
};
pub use control_plane::{
    ControlPlane, ControlPlaneMember, ControlPlaneSpec, ControlPlaneStatus, KubeadmSettings,
};
pub use host::{Host, HostSpec, HostStatus};
pub use login::{Login, SecretKey};
pub use machine::{Deletion, LastOperation, Machine, MachineSpec, MachineStatus, Versions};
pub use machine_class::{MachineClass, MachineClassSpec};
pub use machine_deployment::{MachineDeployment, MachineDeploymentSpec, MachineDeploymentStatus};
pub use machine_health_check::{
    MachineHealthCheck, MachineHealthCheckSpec, MachineHealthCheckStatus, UnhealthyCondition,
};
pub use machine_set::{MachineSet, MachineSetSpec, MachineSetStatus};
pub use node::{ConfigMapSource, ConfigSource, NodeAddress, NodeCondition, NodeSettings, Taint};
pub use provider::{ClassReference, Provider};
pub use reference::ObjectReference;
pub use registered_provider::{
    CloudInit, ConfigKind, ListedServer, ProviderSpec, ProviderStatus, RegisteredProvider,
    SecretReference, ServiceReference,
};
pub use strategy::{RollingUpdate, RolloutLimits, Strategy};
pub use template::{Initializer, Initializers, MachineTemplate, Metadata, Owner};
