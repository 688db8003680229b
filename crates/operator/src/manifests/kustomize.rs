//! An installation as a kustomize tree.

use super::{
    Installation, NAME_LABEL,
    components::{self, Component},
};
use crate::Operator;
use serde_json::{Value, json};
use slipway_core::kustomization;
use std::collections::BTreeMap;

type Files = BTreeMap<String, Value>;

impl Operator {
    /// The files of a kustomize tree, by relative path: one folder per concern, and `default`, which has them all.
    ///
    /// Each optional part that the settings leave off is a component in `components`, and an overlay on `default`.
    pub fn kustomize_tree(&self, installation: &Installation) -> BTreeMap<String, Value> {
        let mut files = Files::new();
        let mut folders = Vec::new();
        for (folder, objects) in self.manifest_folders(installation) {
            if !objects.is_empty() {
                let index = self.add_folder(&mut files, folder, objects);
                files.insert(format!("{folder}/kustomization.yaml"), index);
                folders.push(format!("../{folder}"));
            }
        }
        files.insert(
            "default/kustomization.yaml".to_owned(),
            kustomization(&folders),
        );
        let settings = installation.settings(self);
        if let Some(namespace) = installation.pods_namespace() {
            for component in components::ALL
                .iter()
                .filter(|component| !component.is_enabled(&settings))
            {
                self.add_component(&mut files, component, namespace, &settings);
            }
        }
        files
    }

    fn add_component(
        &self,
        files: &mut Files,
        component: &Component,
        namespace: &str,
        settings: &Value,
    ) {
        let folder = format!("components/{}", component.folder);
        let mut objects = (component.objects)(self, namespace, &settings[component.setting]);
        for object in &mut objects {
            self.label(object, settings);
        }
        let mut index = self.add_folder(files, &folder, objects);
        index["apiVersion"] = json!("kustomize.config.k8s.io/v1alpha1");
        index["kind"] = json!("Component");
        let mut patches = Vec::new();
        for patch in (component.patches)(self, namespace) {
            // The overlay that uses the component may have objects of its own.
            let target =
                json!({"kind": patch.kind, "labelSelector": format!("{NAME_LABEL}={}", self.name)});
            patches.push(json!({"target": target, "patch": patch.steps.to_string()}));
        }
        if !patches.is_empty() {
            index["patches"] = patches.into();
        }
        files.insert(format!("{folder}/kustomization.yaml"), index);

        let mut overlay = kustomization(&["../default"]);
        overlay["components"] = json!([format!("../{folder}")]);
        files.insert(format!("{}/kustomization.yaml", component.folder), overlay);
    }

    /// Returns the folder's index.
    fn add_folder(&self, files: &mut Files, folder: &str, objects: Vec<Value>) -> Value {
        let names: Vec<String> = objects
            .iter()
            .map(|object| self.file_name(object))
            .collect();
        files.extend(
            names
                .iter()
                .map(|name| format!("{folder}/{name}"))
                .zip(objects),
        );
        kustomization(&names)
    }

    /// The object's kind, with the part of its name that tells it from others of that kind.
    fn file_name(&self, object: &Value) -> String {
        if let Some(plural) = object["spec"]["names"]["plural"].as_str() {
            return format!("{plural}.yaml");
        }
        let kind = object["kind"].as_str().unwrap_or_default().to_lowercase();
        let name = object["metadata"]["name"]
            .as_str()
            .filter(|_| kind != "namespace")
            .unwrap_or_default();
        let prefixes = [self.manager_name(), self.webhook_name(), self.name.clone()];
        let suffix = prefixes
            .iter()
            .find_map(|prefix| name.strip_prefix(prefix))
            .unwrap_or_default();
        format!("{kind}{suffix}.yaml")
    }
}
