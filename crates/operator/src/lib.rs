//! Runs an operator: its controllers, its webhooks over TLS, and the manifests that install it.
//!
//! | To | Use |
//! |---|---|
//! | Reconcile a kind | [`Controller`], which reads from [`Cache`]s and writes with a [`Writer`] |
//! | Say what a kind needs | [`Registration`] |
//! | Install and run it all | [`Operator`] |
//!
//! Each kind is registered once. The webhook routes and configurations, the CRDs and the RBAC rules
//! all derive from that [`Registration`], so they cannot disagree.
//!
//! ```no_run
//! use slipway_operator::kube::{self, CustomResource};
//! use slipway_operator::{Controller, Next, ReconcileError, Writer, core::Kind, k8s_openapi};
//! use slipway_operator::{ManagerError, ManagerOptions, Operator, Registration};
//! # use {schemars::JsonSchema, serde::{Deserialize, Serialize}, std::sync::Arc};
//!
//! #[derive(CustomResource, Clone, Debug, Deserialize, Serialize, JsonSchema)]
//! #[kube(group = "example.com", version = "v1", kind = "Greeting", namespaced)]
//! #[kube(crates(kube = "kube", kube_core = "kube::core", k8s_openapi = "k8s_openapi"))]
//! struct GreetingSpec {
//!     text: String,
//! }
//!
//! struct Greeter;
//!
//! impl Controller for Greeter {
//!     type Object = Greeting;
//!
//!     async fn reconcile(
//!         &self,
//!         greeting: Arc<Greeting>,
//!         _writer: &Writer,
//!     ) -> Result<Next, ReconcileError> {
//!         println!("{}", greeting.spec.text);
//!         Ok(Next::ON_CHANGE)
//!     }
//! }
//!
//! async fn run(config: kube::Config) -> Result<(), ManagerError> {
//!     let kind = Kind::stored_as::<Greeting>().build();
//!     let greetings = Registration::new(kind).controller(|_context| Greeter);
//!     let operator = Operator::new("greeter").register(greetings);
//!     operator.run(config, ManagerOptions::default(), std::future::pending()).await
//! }
//! ```

mod cache;
mod certificates;
mod client;
mod control;
mod install;
pub mod kubeconfig;
pub mod leader;
pub mod live;
mod manager;
mod manifests;
mod messages;
mod metrics;
pub mod migration;
mod operator;
mod registration;
mod rewrite;
mod stand_aside;
pub mod tls;
mod watch;
mod webhook;

pub use cache::{Cache, Cached, Index, Key};
pub use client::unleased_client;
pub use control::{
    Bulkhead, Context, Controller, Next, ObjectExt, Queue, ReconcileError, WriteError, Writer,
};
pub use install::{InstallError, Installed, Preview, StorageChange};
pub use kube::runtime::events::EventType;
pub use manager::{ManagerError, ManagerOptions};
pub use manifests::{
    Alert, Installation, InstallationError, KubernetesVersion, Panel, SETTINGS_ANNOTATION,
    settings_schema,
};
pub use messages::describe;
pub use operator::Operator;
pub use registration::{Permission, Registration};
pub use stand_aside::{STANDS_ASIDE_ANNOTATION, StandAside};
pub use tokio_util::sync::CancellationToken;
pub use {k8s_openapi, kube, slipway_core as core};
