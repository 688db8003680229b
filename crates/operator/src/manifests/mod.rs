//! The objects that install an operator, derived from its registrations.

mod components;
mod crd;
mod installation;
mod kustomize;
mod rbac;
mod settings;
mod version;
mod webhooks;
mod workload;

pub use components::{Alert, Panel};
pub use installation::{Installation, InstallationError};
pub use settings::settings_schema;
pub use version::KubernetesVersion;

use crate::Operator;
use serde_json::{Value, json};

/// On the webhook configurations. It tells a manager that no Service points to where its Secret and Lease are.
pub(crate) const NAMESPACE_ANNOTATION: &str = "operator.slipway/namespace";

/// On the CRDs, the version of the program that installed them.
pub(crate) const RELEASE_ANNOTATION: &str = "operator.slipway/release";

/// On the manager's ServiceAccount, the install settings that were chosen, as JSON.
pub const SETTINGS_ANNOTATION: &str = "operator.slipway/settings";

/// The manager's argument for the certificate that cert-manager issues.
pub(crate) const CERT_MANAGER_FLAG: &str = "--cert-dir=/certificate";

/// On everything that is installed, with the operator's name.
pub(crate) const NAME_LABEL: &str = "app.kubernetes.io/name";

impl Operator {
    /// Every object of an installation, in an order in which they can be applied.
    pub fn manifests(&self, installation: &Installation) -> Vec<Value> {
        self.manifest_folders(installation)
            .into_iter()
            .flat_map(|(_, objects)| objects)
            .collect()
    }

    fn manifest_folders(&self, installation: &Installation) -> Vec<(&'static str, Vec<Value>)> {
        let mut namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": installation.namespace}});
        // Any other namespace may have Pods of its own.
        if installation.namespace == format!("{}-system", self.name) {
            namespace["metadata"]["labels"]["pod-security.kubernetes.io/enforce"] =
                json!("restricted");
        }
        let settings = installation.settings(self);
        let mut folders = vec![
            ("namespace", vec![namespace]),
            (
                "crd",
                self.kinds()
                    .map(|kind| crd::object(self, kind, installation))
                    .collect(),
            ),
            ("rbac", rbac::objects(self, installation)),
            ("manager", workload::objects(self, installation, &settings)),
            ("webhook", webhooks::configurations(self, installation)),
        ];
        let is_in_pods = installation.pods_namespace().is_some();
        for component in components::ALL
            .iter()
            .filter(|component| is_in_pods && component.is_enabled(&settings))
        {
            for patch in (component.patches)(self, &installation.namespace) {
                for object in folders.iter_mut().flat_map(|(_, objects)| objects) {
                    patch.apply_to(object);
                }
            }
            let objects =
                (component.objects)(self, &installation.namespace, &settings[component.setting]);
            folders.push((component.folder, objects));
        }
        for object in folders.iter_mut().flat_map(|(_, objects)| objects) {
            self.label(object, &settings);
        }
        folders
    }

    fn label(&self, object: &mut Value, settings: &Value) {
        object["metadata"]["labels"][NAME_LABEL] = json!(self.name);
        add_missing(object, "labels", &settings["commonLabels"]);
        add_missing(object, "annotations", &settings["commonAnnotations"]);
    }
}

/// Adds labels or annotations. Those that the object has stay, since selectors and the manager depend on them.
fn add_missing(object: &mut Value, field: &str, entries: &Value) {
    for (key, value) in entries.as_object().into_iter().flatten() {
        if object["metadata"][field].get(key).is_none() {
            object["metadata"][field][key] = value.clone();
        }
    }
}
