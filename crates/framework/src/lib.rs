//! Where writing an operator starts. It re-exports the libraries that one needs, at versions that fit together, and
//! adds a command line in [`Program`], and a real control plane for its tests in [`LocalCluster`].
//!
//! ```no_run
//! use slipway_framework::prelude::*;
//!
//! #[derive(CustomResource, Clone, Debug, serde::Deserialize, serde::Serialize, schemars::JsonSchema)]
//! #[kube(group = "example.com", version = "v1", kind = "Greeting", namespaced)]
//! #[kube(crates(kube = "kube", kube_core = "kube::core", k8s_openapi = "k8s_openapi"))]
//! struct GreetingSpec { text: String }
//!
//! fn main() -> std::process::ExitCode {
//!     let greetings = Registration::new(Kind::stored_as::<Greeting>().build());
//!     Program::new("greeter", "1.0.0", Operator::new("greeter").register(greetings)).main()
//! }
//! ```
//!
//! The derives also need `serde`, `serde_json` and `schemars` as dependencies, at any 1.x.
//! A binary enables the feature `choose-k8s-openapi-version`, unless it picks a version of k8s-openapi's API itself.

// The `slipway` binary mixes these with its own. It is released with this crate, so they are no promise.
#[doc(hidden)]
pub mod commands;
mod local_cluster;
mod program;

pub use local_cluster::{LocalCluster, LocalClusterError};
pub use program::Program;
pub use {
    k8s_openapi, kube, slipway_apply as apply, slipway_core as core, slipway_migrate as migrate,
    slipway_operator as operator, slipway_testenv as testenv, tokio,
};

/// What most files of an operator use.
pub mod prelude {
    pub use crate::Program;
    pub use k8s_openapi::{self, jiff::Timestamp};
    pub use kube::{self, CustomResource, Resource, ResourceExt};
    pub use slipway_core::{Condition, Conditions, Conversion, Fault, Faults, Kind, Path};
    pub use slipway_operator::{
        Cache, Context, Controller, Key, Next, Operator, Permission, Queue, ReconcileError,
        Registration, Writer,
    };
}
