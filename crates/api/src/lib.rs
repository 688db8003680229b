//! The kinds of the `cluster.k8s.io` group, with their defaults, validation and conversion. No I/O.
//!
//! A MachineDeployment owns one MachineSet per revision of its template. A set owns Machines, and each Machine is one
//! server that becomes a Node. A Cluster holds what its Machines share, and a MachineClass a reusable provider config.
//!
//! ```
//! use serde_json::json;
//! use slipway_api::{Policy, kinds};
//!
//! let machine = json!({
//!     "apiVersion": "cluster.k8s.io/v1alpha1", "kind": "Machine", "metadata": {"name": "a"},
//!     "spec": {"versions": {"kubelet": "1.34.3"}},
//! });
//! let converted = kinds::machine(&Policy::default()).convert(&machine, "v1beta1")?;
//! assert_eq!(converted["spec"], json!({"version": "1.34.3"}));
//! # Ok::<(), slipway_core::ConversionError>(())
//! ```

mod conversion;
mod defaults;
mod inheritance;
pub mod kinds;
mod policy;
pub mod replacement;
pub mod restore;
pub mod samples;
pub mod v1alpha1;
pub mod v1beta1;
mod validation;
mod version_range;
pub mod well_known;

pub use inheritance::Inheritance;
pub use policy::{ConfigCheck, Policy};
pub use {k8s_openapi, kube};

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Go clients send an empty string for a field that they do not set.
fn non_empty(text: &Option<String>) -> Option<&str> {
    text.as_deref().filter(|text| !text.is_empty())
}
