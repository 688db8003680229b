//! The objects that install an operator, derived from its registrations.

mod crd;
mod installation;
mod kustomize;
mod rbac;

mod version;
mod webhooks;
mod workload;

pub use installation::{Installation, InstallationError};
pub use version::KubernetesVersion;

use crate::Operator;
use serde_json::{Value, json};

/// On the webhook configurations. It tells a manager that no Service points to where its Secret and Lease are.
pub(crate) const NAMESPACE_ANNOTATION: &str = "operator.slipway/namespace";

/// On everything that is installed, with the operator's name.
pub(crate) const NAME_LABEL: &str = "app.kubernetes.io/name";

impl Operator {
    /// Every object of an installation, in an order in which they can be applied.
    pub fn manifests(&self, installation: &Installation) -> Vec<Value> {
        self.manifest_folders(installation).into_iter().flat_map(|(_, objects)| objects).collect()
    }

    pub(crate) fn workload_manifests(&self, installation: &Installation) -> Vec<Value> {
        workload::objects(self, installation)
    }

    fn manifest_folders(&self, installation: &Installation) -> Vec<(&'static str, Vec<Value>)> {
        let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": installation.namespace}});
        let mut folders = vec![
            ("namespace", vec![namespace]),
            ("crd", self.kinds().map(|kind| crd::object(self, kind, installation)).collect()),
            ("rbac", rbac::objects(self, installation)),
            ("manager", workload::objects(self, installation)),
            ("webhook", webhooks::configurations(self, installation)),
        ];
        for object in folders.iter_mut().flat_map(|(_, objects)| objects) {
            object["metadata"]["labels"][NAME_LABEL] = json!(self.name);
        }
        folders
    }
}
