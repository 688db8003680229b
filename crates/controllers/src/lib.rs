//! The controllers for Clusters, Machines, MachineSets, MachineDeployments, MachineHealthChecks and ClusterAddons.
//!
//! Each one observes the caches, computes a plan with a pure function, and executes it. The rules are in the plans.
//!
//! ```no_run
//! use slipway_controllers::{Settings, operator};
//! use slipway_provider::Simulated;
//!
//! # async fn example(config: kube::Config) -> Result<(), slipway_operator::ManagerError> {
//! let mut settings = Settings::default();
//! settings.providers = Simulated::add_to(settings.providers);
//! operator(settings).run(config, Default::default(), std::future::pending()).await
//! # }
//! ```

mod addon;
mod ancestors;
mod claim;
mod cluster;
mod crds;
mod deadline;
mod debounce;
mod deletion_request;
mod fleet;
mod health_check;
mod host;
mod machine;
mod machine_deployment;
mod machine_set;
mod metadata;
mod metrics;
mod monitoring;
mod namespaces;
mod origin;
pub mod overview;
mod ownership;
mod placement;
mod pool;
mod protection;
mod registration;
mod removal;
mod report;
pub mod rollout;
mod skew;
mod standing;
mod version;
mod workloads;

#[cfg(test)]
mod fixtures;
#[cfg(test)]
mod simulation;

pub use kube;
pub use registration::{Settings, operator};
pub use slipway_provider as provider;
