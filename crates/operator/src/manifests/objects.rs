//! Puts together all the objects of an installation.

use super::{
    components::{self, Component},
    crd,
    installation::Installation,
    metadata::add_common_metadata,
    rbac, webhooks, workload,
};
use crate::Operator;
use serde_json::{Value, json};

/// The objects of one concern, such as RBAC. A kustomize tree has a folder for each.
pub(super) struct Folder {
    pub(super) name: &'static str,
    pub(super) objects: Vec<Value>,
}

impl Folder {
    fn new(name: &'static str, objects: Vec<Value>) -> Self {
        Self { name, objects }
    }
}

impl Operator {
    /// Every object of an installation, in an order in which they can be applied.
    pub fn manifests(&self, installation: &Installation) -> Vec<Value> {
        folders(self, installation)
            .into_iter()
            .flat_map(|folder| folder.objects)
            .collect()
    }
}

pub(super) fn folders(operator: &Operator, installation: &Installation) -> Vec<Folder> {
    let settings = installation.settings(operator);
    let crds = operator
        .kinds()
        .map(|kind| crd::object(operator, kind, installation))
        .collect();
    let manager = workload::objects(operator, installation, &settings);
    let mut folders = vec![
        Folder::new("namespace", vec![namespace(operator, installation)]),
        Folder::new("crd", crds),
        Folder::new("rbac", rbac::objects(operator, installation)),
        Folder::new("manager", manager),
        Folder::new("webhook", webhooks::configurations(operator, installation)),
    ];

    // Every component is about the manager's Pods, so a manager outside the cluster has none.
    if let Some(namespace) = installation.pods_namespace() {
        for component in &components::ALL {
            if component.is_enabled(&settings) {
                add_component(&mut folders, component, operator, namespace, &settings);
            }
        }
    }

    for object in all_objects(&mut folders) {
        add_common_metadata(object, operator, &settings);
    }
    folders
}

fn add_component(
    folders: &mut Vec<Folder>,
    component: &Component,
    operator: &Operator,
    namespace: &str,
    settings: &Value,
) {
    for patch in (component.patches)(operator, namespace) {
        for object in all_objects(folders) {
            patch.apply_to(object);
        }
    }
    let objects = (component.objects)(operator, namespace, &settings[component.setting]);
    folders.push(Folder::new(component.folder, objects));
}

fn all_objects(folders: &mut [Folder]) -> impl Iterator<Item = &mut Value> {
    folders.iter_mut().flat_map(|folder| &mut folder.objects)
}

fn namespace(operator: &Operator, installation: &Installation) -> Value {
    let mut namespace = json!({
        "apiVersion": "v1",
        "kind": "Namespace",
        "metadata": {"name": installation.namespace},
    });
    // Only our own namespace is restricted. Any other may hold Pods that need more privileges.
    if installation.namespace == operator.default_namespace() {
        namespace["metadata"]["labels"] =
            json!({"pod-security.kubernetes.io/enforce": "restricted"});
    }
    namespace
}
