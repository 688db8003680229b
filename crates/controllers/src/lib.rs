//! The controllers for Clusters, ControlPlanes, Machines, MachineSets, MachineDeployments, MachineHealthChecks,
//! ClusterAddons, Hosts and Providers.
//!
//! A controller works in three steps. It *observes* the caches, computes a *plan* with a pure
//! function, and *executes* that plan, after which it writes the object's status. Observing and
//! planning write nothing. To learn the rules of a kind, read its `plan.rs`.
//!
//! [`operator`] puts the controllers together with their webhooks and permissions:
//!
//! ```no_run
//! use slipway_controllers::{Settings, operator};
//! use slipway_provider::Simulated;
//!
//! # async fn example(config: kube::Config) -> Result<(), slipway_operator::ManagerError> {
//! let mut settings = Settings::default();
//! settings.providers = Simulated::add_to(settings.providers);
//! let shutdown = std::future::pending();
//! operator(settings).run(config, Default::default(), shutdown).await
//! # }
//! ```

mod addon;
mod ancestors;
mod claim;
mod cluster;
mod control_plane;
mod crds;
mod deadline;
mod debounce;
mod delete_priority;
mod deletion_request;
mod fleet;
mod health_check;
mod host;
pub mod inspect;
mod machine;
mod machine_deployment;
mod machine_set;
mod metadata;
mod metrics;
mod missing_provider;
mod monitoring;
mod moving;
mod namespaces;
mod origin;
mod ownership;
mod placement;
mod pool;
mod priority;
mod protection;
mod providers;
mod registration;
mod removal;
mod report;
mod self_management;
mod settings;
mod skew;
mod spread;
mod stand_aside;
mod version;
mod workloads;

#[cfg(test)]
mod fixtures;
#[cfg(test)]
mod simulation;

pub use kube;
pub use registration::operator;
pub use settings::Settings;
pub use slipway_provider as provider;
