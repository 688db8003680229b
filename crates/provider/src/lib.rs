//! What a provider implements to turn Machines into servers, and a simulated provider that needs none.
//!
//! A provider claims objects by their configuration, and returns what it observes. The controllers write all status.
//!
//! ```
//! use slipway_provider::{Actuator, Error, MachineActuator, MachineRequest, Progress, Providers, Server};
//!
//! #[derive(serde::Deserialize)]
//! struct Config { rack: String }
//!
//! /// Servers that are already there, and only need a name.
//! struct Racked;
//!
//! impl Actuator for Racked {
//!     const NAME: &str = "racked";
//!     const KIND: &str = "RackedMachine";
//!     type Config = Config;
//! }
//!
//! impl MachineActuator for Racked {
//!     async fn find(&self, config: &Config, request: MachineRequest<'_>) -> Result<Option<Server>, Error> {
//!         Ok(Some(Server::new(format!("racked://{}/{}", config.rack, request.key()))))
//!     }
//!
//!     async fn create(&self, _: &Config, _: MachineRequest<'_>) -> Result<Progress<Server>, Error> {
//!         Err(Error::terminal("CreateError", "someone must rack the server first"))
//!     }
//!
//!     async fn delete(&self, _: &Config, _: MachineRequest<'_>) -> Result<Progress<()>, Error> {
//!         Ok(Progress::Done(()))
//!     }
//! }
//!
//! let providers = Providers::default().with_machines(Racked);
//! ```

mod actuator;
mod cluster;
mod config;
mod conformance;
mod machine;
mod node;
mod outcome;
mod registry;
mod secrets;
mod simulated;
mod workload;

pub use actuator::{Actuator, Provider};
pub use cluster::{ClusterActuator, ClusterProvider, ClusterRequest, Infrastructure};
pub use conformance::{Conformance, Violation};
pub use machine::{MachineActuator, MachineProvider, MachineRequest, Server};
pub use node::{AttachedVolume, Node, NodeInfo, NodeSpec, NodeStatus};
pub use outcome::{Error, Progress};
pub use registry::Providers;
pub use secrets::Secrets;
pub use simulated::Simulated;
pub use workload::Workload;
pub use {k8s_openapi, kube};
pub use {slipway_api as api, slipway_core as core, slipway_operator as operator};
