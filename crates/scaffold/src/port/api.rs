//! The kinds and versions of the API, with the names that they have in Rust.

use crate::{
    Error,
    code::identifiers::{Namespace, RESERVED_TYPES, snake_name, type_name},
    names,
};
use serde_json::Value;
use slipway_apply::json::{items, text};
use std::collections::BTreeMap;

/// The names of the crate's other files and modules, and of the crates that its code names.
const RESERVED_MODULES: &[&str] = &[
    "bin",
    "conversion",
    "core",
    "k8s_openapi",
    "kube",
    "learned",
    "lib",
    "main",
    "rules",
    "slipway_framework",
    "std",
];

pub(super) struct Api {
    pub(super) group: String,
    pub(super) kinds: Vec<ApiKind>,
    /// The modules of types. Those of stored versions come first.
    pub(super) version_modules: Vec<String>,
    /// The type names that the kinds have taken, in every version's module.
    pub(super) type_names: Namespace,
}

pub(super) struct ApiKind {
    pub(super) name: String,
    pub(super) type_name: String,
    pub(super) module: String,
    pub(super) crd: Value,
    /// The stored one first.
    pub(super) versions: Vec<ApiVersion>,
}

/// One kind at one version.
pub(super) struct ApiVersion {
    pub(super) name: String,
    pub(super) module: String,
    pub(super) schema: Value,
    /// Its entry in the CRD's `versions`, for all but the schema.
    pub(super) entry: Value,
}

impl ApiVersion {
    pub(super) fn has_status_subresource(&self) -> bool {
        self.entry["subresources"]["status"].is_object()
    }
}

impl Api {
    /// `crds` are of one group, and each lists its stored version first.
    pub(super) fn new(crds: &[Value]) -> Result<Self, Error> {
        let group = crds.first().map_or("", |crd| text(&crd["spec"]["group"]));
        names::check_group(group)?;

        let stored = crds.iter().map(|crd| &crd["spec"]["versions"][0]);
        let all = crds.iter().flat_map(|crd| items(&crd["spec"]["versions"]));
        let mut modules = Namespace::without(RESERVED_MODULES);
        let mut version_modules = Vec::new();
        let mut module_of = BTreeMap::new();
        for version in stored.chain(all).map(|entry| text(&entry["name"])) {
            names::check_version(version)?;
            module_of.entry(version).or_insert_with(|| {
                let module = take_module(&mut modules, version, "version");
                version_modules.push(module.clone());
                module
            });
        }

        let mut type_names = Namespace::without(RESERVED_TYPES);
        let mut kinds = Vec::new();
        for crd in crds {
            let name = text(&crd["spec"]["names"]["kind"]);
            names::check_kind(name)?;
            let version = |entry: &Value| ApiVersion {
                name: text(&entry["name"]).to_owned(),
                module: module_of[text(&entry["name"])].clone(),
                schema: entry["schema"]["openAPIV3Schema"].clone(),
                entry: entry.clone(),
            };
            let wanted = type_name(name);
            kinds.push(ApiKind {
                name: name.to_owned(),
                type_name: type_names.take(&wanted, &format!("{wanted}Object")),
                module: take_module(&mut modules, name, "kind"),
                crd: crd.clone(),
                versions: items(&crd["spec"]["versions"])
                    .iter()
                    .map(version)
                    .collect(),
            });
        }
        Ok(Self {
            group: group.to_owned(),
            kinds,
            version_modules,
            type_names,
        })
    }
}

fn take_module(modules: &mut Namespace, name: &str, suffix: &str) -> String {
    modules.take(&snake_name(name), &snake_name(&format!("{name}_{suffix}")))
}
