//! The objects that install an operator, derived from its registrations.

mod crd;
mod installation;
mod kustomize;
mod overlays;
mod rbac;

mod version;
mod webhooks;
mod workload;

pub use installation::{Installation, InstallationError};
pub use overlays::Alert;
pub use version::KubernetesVersion;

use crate::Operator;
use serde_json::{Value, json};

/// On the webhook configurations. It tells a manager that no Service points to where its Secret and Lease are.
pub(crate) const NAMESPACE_ANNOTATION: &str = "operator.slipway/namespace";

/// On the CRDs, the version of the program that installed them.
pub(crate) const RELEASE_ANNOTATION: &str = "operator.slipway/release";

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
        let mut namespace =
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": installation.namespace}});
        // Any other namespace may have Pods of its own.
        if installation.namespace == format!("{}-system", self.name) {
            namespace["metadata"]["labels"]["pod-security.kubernetes.io/enforce"] = json!("restricted");
        }
        let mut folders = vec![
            ("namespace", vec![namespace]),
            ("crd", self.kinds().map(|kind| crd::object(self, kind, installation)).collect()),
            ("rbac", rbac::objects(self, installation)),
            (
                "manager",
                workload::priority_class(self, installation)
                    .into_iter()
                    .chain(workload::objects(self, installation))
                    .collect(),
            ),
            ("webhook", webhooks::configurations(self, installation)),
        ];
        for object in folders.iter_mut().flat_map(|(_, objects)| objects) {
            object["metadata"]["labels"][NAME_LABEL] = json!(self.name);
        }
        folders
    }
}
