//! An installation as a kustomize tree.

use super::Installation;
use crate::Operator;
use serde_json::Value;
use slipway_core::kustomization;
use std::collections::BTreeMap;

impl Operator {
    /// The files of a kustomize tree, by relative path: one folder per concern, and `default`, which has them all.
    ///
    /// `cert-manager` and `prometheus` are overlays on `default`.
    pub fn kustomize_tree(&self, installation: &Installation) -> BTreeMap<String, Value> {
        let (mut files, mut folders) = (BTreeMap::new(), Vec::new());
        for (folder, objects) in self.manifest_folders(installation).into_iter().filter(|(_, it)| !it.is_empty()) {
            let names: Vec<String> = objects.iter().map(|object| file_name(object, self)).collect();
            files.extend(names.iter().map(|name| format!("{folder}/{name}")).zip(objects));
            files.insert(format!("{folder}/kustomization.yaml"), kustomization(&names));
            folders.push(format!("../{folder}"));
        }
        files.insert("default/kustomization.yaml".to_owned(), kustomization(&folders));
        files
            .extend(super::overlays::files(self, installation).into_iter().map(|(path, file)| (path.to_owned(), file)));
        files
    }
}

fn file_name(object: &Value, operator: &Operator) -> String {
    let stem =
        object["spec"]["names"]["plural"].as_str().or(object["kind"].as_str()).unwrap_or_default().to_lowercase();
    let name = object["metadata"]["name"].as_str().unwrap_or_default();
    // There are several roles. The manager's own have the plain names.
    let suffix = name
        .strip_prefix(&operator.manager_name())
        .or(name.strip_prefix(&operator.name))
        .filter(|_| stem.contains("role"));
    format!("{stem}{}.yaml", suffix.unwrap_or_default())
}
