//! Reads manifests, and applies, compares and deletes Kubernetes objects of any kind, without
//! running kubectl.
//!
//! Read files with [`manifest`], and pass their objects to an [`Applier`].
//!
//! No kind is compiled in: URLs come from the server's discovery, and merge keys from its OpenAPI
//! document. The only group that the crate knows by name is `cluster.k8s.io`, because that group's
//! original server carries out a dry run as a real write.
//!
//! ```no_run
//! use serde_json::json;
//! use slipway_apply::{Applier, Options};
//!
//! # async fn example(client: kube::Client) -> Result<(), slipway_apply::ApplyError> {
//! let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "demo"}});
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
mod context;
mod delete;
mod diff;
mod discovery;
mod error;
mod field_set;
pub mod json;
mod kept_fields;
mod managed_fields;
pub mod manifest;
mod openapi;
mod options;
mod order;
mod outcome;
mod readiness;
mod rest_client;
mod runner;
mod server_side;
mod stored_form;
mod target;
mod wait;
mod warnings;
mod write;

pub use api_version::{split_api_version, version_url};
pub use applier::Applier;
pub use diff::Difference;
pub use discovery::Resource;
pub use error::ApplyError;
pub use kept_fields::KeptFields;
pub use kube;
pub use options::{DryRun, Options, UnknownFields};
pub use order::is_crd;
pub use outcome::{Applied, Change};
pub use rest_client::{JsonRequest, Reply, RequestError, RestClient, Retry, escaped};
