//! Reads manifests, and applies Kubernetes objects of any kind, in process, finding each kind by discovery.
//!
//! ```no_run
//! # async fn example(client: kube::Client) -> Result<(), slipway_apply::ApplyError> {
//! let namespace = serde_json::json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "demo"}});
//! let mut applier = slipway_apply::Applier::new(client, "my-tool");
//! applier.apply(&[namespace], |applied| println!("{applied}")).await
//! # }
//! ```

mod applier;
mod discovery;
mod error;
pub mod manifest;

pub use applier::{Applied, Applier, Change};
pub use error::ApplyError;
