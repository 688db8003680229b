//! The kinds of the `cluster.k8s.io` group, with their defaults, validation and conversion. This
//! crate does no I/O.
//!
//! A MachineDeployment owns one MachineSet per revision of its template. A set owns Machines, and
//! each Machine is one server that becomes a Node. Sets and deployments are together called pools.
//! A Cluster holds what its Machines share, and a MachineClass a reusable provider config.
//!
//! | To | Use |
//! |---|---|
//! | Read and write objects with kube | [`v1beta1`], or [`v1alpha1`] for the old version |
//! | Default, validate or convert an object, or get a CRD | [`kinds`] |
//! | Name a label, annotation, finalizer or condition | [`well_known`] |
//! | Tell whether a change to a template replaces Machines | [`replacement`] |
//!
//! # Examples
//!
//! The types are ordinary kube resources. They are `#[non_exhaustive]`, so start from `default()`
//! and set the fields that you need:
//!
//! ```
//! use slipway_api::v1beta1::{Machine, MachineSpec};
//!
//! let mut spec = MachineSpec::default();
//! spec.version = Some("1.34.3".to_owned());
//!
//! let machine = Machine::new("worker", spec);
//! assert!(!machine.spec.is_control_plane());
//! ```
//!
//! A [`Kind`](slipway_core::Kind) does what the webhooks do, with no cluster:
//!
//! ```
//! use serde_json::json;
//! use slipway_api::{Policy, kinds};
//!
//! let machine = json!({
//!     "apiVersion": "cluster.k8s.io/v1alpha1",
//!     "kind": "Machine",
//!     "metadata": {"name": "worker"},
//!     "spec": {"versions": {"kubelet": "1.34.3"}},
//! });
//!
//! let converted = kinds::machine(&Policy::default()).convert(&machine, "v1beta1")?;
//! assert_eq!(converted["spec"], json!({"version": "1.34.3"}));
//! # Ok::<(), slipway_core::ConversionError>(())
//! ```

mod config_schema;
mod conversion;
mod defaults;
mod inheritance;
mod int_or_percent;
pub mod kinds;
mod policy;
pub mod replacement;
pub mod restore;
pub mod samples;
mod unset;
pub mod v1alpha1;
pub mod v1beta1;
mod validation;
mod version_range;
pub mod well_known;

pub use config_schema::ConfigSchema;
pub use inheritance::Inheritance;
pub use policy::{ConfigCheck, Policy, ProviderVerdict};
pub use {k8s_openapi, kube};
