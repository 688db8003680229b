//! Writes a module of Rust types for each version.

mod builder;
mod model;
mod render;
mod root;

use super::api::Api;
use crate::Sources;
use builder::Builder;
use model::Module;
use serde_json::Value;
use std::collections::BTreeMap;

/// `definitions` are those that the schemas' titles name.
pub(super) fn add_modules(api: &Api, definitions: &BTreeMap<String, Value>, sources: &mut Sources) {
    let mut modules: Vec<Module> = Vec::new();
    for name in &api.version_modules {
        let mut builder = Builder::new(name, api.type_names.clone(), definitions);
        for kind in &api.kinds {
            if let Some(version) = kind.versions.iter().find(|version| version.module == *name) {
                root::add(&mut builder, kind, version, &mut sources.notes);
            }
        }

        let mut module = builder.finish();
        module.share_with(&modules);
        sources.add(
            format!("src/{name}.rs"),
            render::module(&api.group, &module),
        );
        modules.push(module);
    }
}
