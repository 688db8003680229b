//! The objects that install an operator, derived from its registrations.
//!
//! They are built as JSON and not with k8s-openapi's types, because they must fit every supported
//! Kubernetes release, and because the Helm chart and the kustomize tree are generated from them.

mod components;
mod crd;
mod error;
mod installation;
mod kustomize;
mod metadata;
mod monitoring;
mod objects;
mod rbac;
mod settings;
mod version;
mod webhooks;
mod workload;

pub use error::InstallationError;
pub use installation::Installation;
pub use metadata::SETTINGS_ANNOTATION;
pub(crate) use metadata::{NAME_LABEL, NAMESPACE_ANNOTATION, RELEASE_ANNOTATION};
pub use monitoring::{Alert, Panel};
pub use settings::settings_schema;
pub use version::KubernetesVersion;

pub(crate) use components::CERT_MANAGER_FLAG;
