//! The traits that a provider implements to turn Machines into servers.
//!
//! A provider claims objects by the `kind` of their provider configuration, builds what they ask
//! for, and returns what it observes. The controllers do the rest: they write all status, link and
//! drain Nodes, and repeat calls.
//!
//! | To | Use |
//! |---|---|
//! | Name a provider and its configuration | [`Actuator`] |
//! | Build and destroy servers | [`MachineActuator`], which has a whole example |
//! | Build what a Cluster's Machines share | [`ClusterActuator`] |
//! | Hand providers to a manager | [`Providers`] |
//! | Call one that runs outside the manager | [`Remote`], which speaks the [`protocol`] |
//! | Test a provider | [`Conformance`] |
//! | Try everything without servers | [`Simulated`] |

mod actuator;
pub mod bootstrap;
mod ca_keys;
mod cluster;
mod config;
mod conformance;
mod description;
mod machine;
mod machine_request;
mod node;
mod outcome;
pub mod protocol;
mod redaction;
mod registry;
mod remote;
mod secrets;
mod server;
mod server_access;
mod simulated;
mod withheld;
mod workload;

#[cfg(test)]
mod fixtures;

pub use actuator::{Actuator, Provider};
pub use cluster::{ClusterActuator, ClusterProvider, ClusterRequest, Infrastructure};
pub use conformance::{Conformance, Violation};
pub use description::{Capacity, Description, NamespaceRequest};
pub use machine::{MachineActuator, MachineProvider};
pub use machine_request::MachineRequest;
pub use node::{AttachedVolume, Node, NodeInfo, NodeSpec, NodeStatus};
pub use outcome::{Error, Progress};
pub use registry::Providers;
pub use remote::{NotReady, Remote};
pub use secrets::{SecretData, Secrets};
pub use server::Server;
pub use server_access::{InPlaceChange, JobState, ServerAccess};
pub use simulated::Simulated;
pub use workload::Workload;
pub use {k8s_openapi, kube};
pub use {slipway_api as api, slipway_core as core, slipway_operator as operator};
