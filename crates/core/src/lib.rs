//! What a custom resource needs beyond its Rust type, with no I/O: defaults, validation, conversion
//! between versions, and the CRD that serves them.
//!
//! A [`Kind`] gathers all of it. Webhooks, generated manifests and offline tools read the same
//! value, so they agree.
//!
//! ```
//! use serde_json::json;
//! use slipway_core::{Conversion, Kind, k8s_openapi, kube::{self, CustomResource}};
//! # use {schemars::JsonSchema, serde::{Deserialize, Serialize}};
//!
//! #[derive(CustomResource, Clone, Debug, Deserialize, Serialize, JsonSchema)]
//! #[kube(group = "example.com", version = "v1", kind = "Job", root = "OldJob")]
//! #[kube(crates(kube = "kube", kube_core = "kube::core", k8s_openapi = "k8s_openapi"))]
//! struct OldSpec { cmd: Option<String> }
//!
//! #[derive(CustomResource, Clone, Debug, Deserialize, Serialize, JsonSchema)]
//! #[kube(group = "example.com", version = "v2", kind = "Job")]
//! #[kube(crates(kube = "kube", kube_core = "kube::core", k8s_openapi = "k8s_openapi"))]
//! struct Spec { command: Option<String>, retries: Option<i32> }
//!
//! let table = Conversion::new().moved("spec.cmd", "spec.command").only_in_new("spec.retries");
//! let kind = Kind::stored_as::<Job>().also_serves::<OldJob>(table).build();
//!
//! let spec = json!({"command": "date", "retries": 3});
//! let job = json!({"apiVersion": "example.com/v2", "kind": "Job", "spec": spec});
//!
//! let old = kind.convert(&job, "v1")?;
//! assert_eq!(old["spec"], json!({"cmd": "date"}));
//! assert_eq!(kind.convert(&old, "v2")?["spec"], spec);
//! # Ok::<(), slipway_core::ConversionError>(())
//! ```

pub mod admission;
mod condition;
mod conversion;
mod convert;
mod crd;
mod fault;
pub mod field_rules;
mod field_set;
mod json;
mod kind;
mod kind_error;
mod kustomization;
mod listing;
mod location;
mod managed_fields;
mod marker;
pub mod names;
mod nesting;
mod opaque;
mod path;
mod pruner;
mod reference;
mod rules;
mod schema;
mod selector;
mod stored;
pub mod testing;
mod timestamp;
mod versions;
mod views;

pub use condition::{Condition, Conditions};
pub use conversion::{Computed, Conversion, ConversionError, ListConversionError, TableError};
pub use convert::STAGING_VERSION;
pub use fault::{Fault, Faults, LookedUp};
pub use field_rules::{FieldRules, Format};
pub use kind::{Kind, KindBuilder};
pub use kind_error::KindError;
pub use kustomization::kustomization;
pub use listing::list_up_to;
pub use location::{Location, Segment};
pub use marker::has_marker;
pub use opaque::Opaque;
pub use path::Path;
pub use pruner::Pruner;
pub use reference::markdown_reference;
pub use selector::{LabelSelector, Requirement};
pub use stored::{RAW_VALUE_KEY, StoredObject};
pub use {k8s_openapi, kube};
