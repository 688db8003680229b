//! Where writing an operator starts.
//!
//! This crate re-exports the libraries that an operator needs, at versions that fit together.
//! [`Program`] adds a command line, and [`LocalCluster`] a real control plane for tests.
//!
//! ```no_run
//! use schemars::JsonSchema;
//! use serde::{Deserialize, Serialize};
//! use slipway_framework::prelude::*;
//!
//! #[derive(CustomResource, Clone, Debug, Deserialize, Serialize, JsonSchema)]
//! #[kube(group = "example.com", version = "v1", kind = "Greeting", namespaced)]
//! #[kube(crates(kube = "kube", kube_core = "kube::core", k8s_openapi = "k8s_openapi"))]
//! struct GreetingSpec {
//!     text: String,
//! }
//!
//! fn main() -> std::process::ExitCode {
//!     let greetings = Registration::new(Kind::stored_as::<Greeting>().build());
//!     let operator = Operator::new("greeter").register(greetings);
//!     Program::new("greeter", "1.0.0", operator).main()
//! }
//! ```
//!
//! The derives also need `serde`, `serde_json` and `schemars` as dependencies, at any 1.x.
//!
//! # Cargo features
//!
//! - `migrate` (default): the `migrate` command, and the re-exports of `slipway-migrate` and
//!   `slipway-parity`. It turns on `testenv`, since parity is checked on a local control plane.
//! - `testenv` (default): [`LocalCluster`], the `dev` command, and the re-export of
//!   `slipway-testenv`.
//! - `choose-k8s-openapi-version`: picks the version of k8s-openapi's API. A binary enables it,
//!   unless it picks a version itself. A library must not.

mod command_line;
pub mod commands;
#[cfg(feature = "testenv")]
mod local_cluster;
mod logs;
#[cfg(feature = "migrate")]
mod new_side;
mod program;

#[cfg(feature = "testenv")]
pub use local_cluster::{LocalCluster, LocalClusterError};
#[cfg(feature = "migrate")]
pub use new_side::{ParityError, check_parity};
pub use program::Program;

pub use k8s_openapi;
pub use kube;
pub use slipway_apply as apply;
pub use slipway_core as core;
#[cfg(feature = "migrate")]
pub use slipway_migrate as migrate;
pub use slipway_operator as operator;
#[cfg(feature = "migrate")]
pub use slipway_parity as parity;
#[cfg(feature = "testenv")]
pub use slipway_testenv as testenv;
pub use tokio;

/// The names that most files of an operator use. Import them with `prelude::*`.
pub mod prelude {
    pub use crate::Program;
    pub use k8s_openapi::{self, jiff::Timestamp};
    pub use kube::{self, CustomResource, Resource, ResourceExt};
    pub use slipway_core::{
        Condition, Conditions, Conversion, Fault, Faults, FieldRules, Format, Kind, Path,
    };
    pub use slipway_operator::{
        Cache, Context, Controller, EventType, Key, Next, ObjectExt, Operator, Permission, Queue,
        ReconcileError, Registration, WriteError, Writer,
    };
}
