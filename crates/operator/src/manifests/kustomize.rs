//! Lays out an installation as a kustomize tree.

use super::{
    components::{self, Component},
    installation::Installation,
    metadata::{NAME_LABEL, add_common_metadata},
    objects,
};
use crate::Operator;
use serde_json::{Value, json};
use slipway_core::kustomization;
use std::collections::BTreeMap;

impl Operator {
    /// The files of a kustomize tree, by relative path.
    ///
    /// There is one folder for each concern, such as `rbac`, and `default` includes them all. Each
    /// optional part that the settings leave off becomes a kustomize component in `components`,
    /// with an overlay that adds it to `default`.
    pub fn kustomize_tree(&self, installation: &Installation) -> BTreeMap<String, Value> {
        let mut tree = Tree {
            operator: self,
            files: BTreeMap::new(),
        };

        let mut bases = Vec::new();
        for folder in objects::folders(self, installation) {
            if !folder.objects.is_empty() {
                let resources = tree.add_objects(folder.name, folder.objects);
                tree.add_kustomization(folder.name, kustomization(&resources));
                bases.push(format!("../{}", folder.name));
            }
        }
        tree.add_kustomization("default", kustomization(&bases));

        if let Some(namespace) = installation.pods_namespace() {
            let settings = installation.settings(self);
            for component in &components::ALL {
                if !component.is_enabled(&settings) {
                    tree.add_component(component, namespace, &settings);
                }
            }
        }
        tree.files
    }
}

struct Tree<'a> {
    operator: &'a Operator,
    files: BTreeMap<String, Value>,
}

impl Tree<'_> {
    /// Adds a component's folder, and the overlay that uses it.
    fn add_component(&mut self, component: &Component, namespace: &str, settings: &Value) {
        let operator = self.operator;
        let folder = format!("components/{}", component.folder);
        let mut objects = (component.objects)(operator, namespace, &settings[component.setting]);
        for object in &mut objects {
            add_common_metadata(object, operator, settings);
        }

        let mut definition = kustomization(&self.add_objects(&folder, objects));
        definition["apiVersion"] = json!("kustomize.config.k8s.io/v1alpha1");
        definition["kind"] = json!("Component");
        let patches = self.patches(component, namespace);
        if !patches.is_empty() {
            definition["patches"] = patches.into();
        }
        self.add_kustomization(&folder, definition);

        let mut overlay = kustomization(&["../default"]);
        overlay["components"] = json!([format!("../{folder}")]);
        self.add_kustomization(component.folder, overlay);
    }

    fn patches(&self, component: &Component, namespace: &str) -> Vec<Value> {
        // The selector keeps the patches off any objects that the user's overlay has of its own.
        let selector = format!("{NAME_LABEL}={}", self.operator.name);
        let mut patches = Vec::new();
        for patch in (component.patches)(self.operator, namespace) {
            patches.push(json!({
                "target": {"kind": patch.kind, "labelSelector": selector},
                "patch": patch.operations.to_string(),
            }));
        }
        patches
    }

    fn add_kustomization(&mut self, folder: &str, kustomization: Value) {
        let path = format!("{folder}/kustomization.yaml");
        self.files.insert(path, kustomization);
    }

    /// Adds one file for each object, and returns the files' names.
    fn add_objects(&mut self, folder: &str, objects: Vec<Value>) -> Vec<String> {
        let mut names = Vec::new();
        for object in objects {
            let name = self.file_name(&object);
            self.files.insert(format!("{folder}/{name}"), object);
            names.push(name);
        }
        names
    }

    /// Names a CRD's file after its plural. Any other is named after its kind, followed by the part
    /// of its name that tells it from others of that kind, as in `clusterrole-view.yaml`.
    fn file_name(&self, object: &Value) -> String {
        if let Some(plural) = object["spec"]["names"]["plural"].as_str() {
            return format!("{plural}.yaml");
        }
        let kind = object["kind"].as_str().unwrap_or_default().to_lowercase();
        if kind == "namespace" {
            return "namespace.yaml".to_owned();
        }

        let name = object["metadata"]["name"].as_str().unwrap_or_default();
        let prefixes = [
            self.operator.manager_name(),
            self.operator.webhook_name(),
            self.operator.name.clone(),
        ];
        let suffix = prefixes.iter().find_map(|prefix| name.strip_prefix(prefix));
        format!("{kind}{}.yaml", suffix.unwrap_or_default())
    }
}
