//! Reads manifests, and applies, compares and deletes Kubernetes objects of any kind, in process.
//!
//! No kind is compiled in. URLs come from the server's discovery, and merge keys from its OpenAPI document. One
//! group is known by name, `cluster.k8s.io`, because its first server takes a dry run for a write.
//!
//! ```no_run
//! use slipway_apply::{Applier, Options};
//!
//! # async fn example(client: kube::Client) -> Result<(), slipway_apply::ApplyError> {
//! let namespace = serde_json::json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "demo"}});
//! let applier = Applier::connect(client, Options::new("my-tool")).await?;
//! for outcome in applier.apply(&[namespace]).await {
//!     println!("{}", outcome?);
//! }
//! # Ok(())
//! # }
//! ```

mod api_version;
mod applier;
mod client_side;
mod delete;
mod diff;
mod discovery;
mod error;
mod kept_fields;
pub mod manifest;
mod openapi;
mod options;
mod order;
mod outcome;
mod owners;
mod readiness;
mod server;
mod server_side;
mod stored_form;
mod target;
mod warnings;

pub use applier::Applier;
pub use diff::Difference;
pub use error::ApplyError;
pub use kept_fields::KeptFields;
pub use kube;
pub use options::{DryRun, Options, UnknownFields};
pub use outcome::{Applied, Change};
#[doc(hidden)]
pub use {
    api_version::{split_api_version, version_url},
    order::is_crd,
    server::escaped,
};
