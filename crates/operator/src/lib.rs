//! Runs an operator: its controllers, its webhooks over TLS, and the manifests that install it.
//!
//! Each kind is registered once. The webhook routes and configurations, the CRDs and the RBAC rules all derive from
//! that [`Registration`], so they cannot disagree.
//!
//! ```no_run
//! use slipway_operator::{Controller, ManagerOptions, Next, Operator, ReconcileError, Registration, Writer};
//! use slipway_operator::{core::Kind, k8s_openapi, kube::{self, CustomResource}};
//! # use {schemars::JsonSchema, serde::{Deserialize, Serialize}, std::sync::Arc};
//!
//! #[derive(CustomResource, Clone, Debug, Deserialize, Serialize, JsonSchema)]
//! #[kube(group = "example.com", version = "v1", kind = "Greeting", namespaced)]
//! #[kube(crates(kube = "kube", kube_core = "kube::core", k8s_openapi = "k8s_openapi"))]
//! struct GreetingSpec { text: String }
//!
//! struct Greeter;
//!
//! impl Controller for Greeter {
//!     type Object = Greeting;
//!
//!     async fn reconcile(&self, greeting: Arc<Greeting>, _: &Writer) -> Result<Next, ReconcileError> {
//!         println!("{}", greeting.spec.text);
//!         Ok(Next::ON_CHANGE)
//!     }
//! }
//!
//! # async fn example(config: kube::Config) -> Result<(), slipway_operator::ManagerError> {
//! let greetings = Registration::new(Kind::stored_as::<Greeting>().build()).controller(|_| Greeter);
//! let operator = Operator::new("greeter").register(greetings);
//! operator.run(config, ManagerOptions::default(), std::future::pending()).await
//! # }
//! ```

mod cache;
mod certificates;
mod client;
mod control;
mod endpoints;
mod hold;
mod install;
pub mod kubeconfig;
mod leader;
pub mod live;
mod manager;
mod manifests;
mod messages;
mod metrics;
mod operator;
mod overlap;
mod registration;
mod watch;
mod webhook;

pub use cache::{Cache, Cached, Index, Key};
pub use control::{
    Context, Controller, EventType, Next, Queue, ReconcileError, WriteError, Writer,
};
pub use install::{InstallError, Installed, Preview};
pub use manager::{ManagerError, ManagerOptions};
pub use manifests::{
    Alert, Installation, InstallationError, KubernetesVersion, Panel, SETTINGS_ANNOTATION,
    settings_schema,
};
pub use messages::describe;
pub use operator::Operator;
pub use registration::{Permission, Registration};
pub use tokio_util::sync::CancellationToken;
pub use {k8s_openapi, kube, slipway_core as core};

// For slipway-framework and slipway-migrate, which are released with this crate.
#[doc(hidden)]
pub use {
    control::let_events_gather,
    hold::{MIGRATION_ANNOTATION, MIGRATION_LOCK_PATH, MIGRATION_USER},
    leader::{LeaseError, exclusively},
};
