//! Writes a module of types as Rust source. Its layout is left to rustfmt.

use super::model::{Body, Field, Item, Keywords, Module, Type};
use crate::code::{
    comments::{comment, has_same_words, markdown},
    identifiers::serde_camel_case,
    literals,
};
use std::collections::{BTreeMap, BTreeSet};

pub(super) fn module(group: &str, module: &Module) -> String {
    let mut own: Vec<&(String, Item)> = module.items.iter().collect();
    own.retain(|(name, _)| !module.shared.contains_key(name));
    own.sort_by_key(|(name, _)| (!module.roots.contains_key(name), name));

    let mut file = format!("//! The types of `{group}` at `{}`.\n\n", module.name);
    let mut arguments = module.roots.values().flatten();
    if arguments.any(|argument| argument.starts_with("printcolumn")) {
        file += "// Clippy mistakes the arguments of several columns for repeated attributes.\n\
                 #![allow(clippy::duplicated_attributes)]\n\n";
    }
    file += &imports(own.iter().flat_map(|(_, item)| item.types()));
    file += &re_exports(module);
    for (name, item) in own {
        file += "\n";
        file += &declaration(name, item, module.roots.get(name));
    }
    file
}

fn imports<'a>(types: impl Iterator<Item = &'a Type>) -> String {
    let mut paths = BTreeSet::from([
        "schemars::JsonSchema".to_owned(),
        "serde::{Deserialize, Serialize}".to_owned(),
        "slipway_framework::k8s_openapi".to_owned(),
        "slipway_framework::kube::{self, CustomResource}".to_owned(),
    ]);
    for type_ in types {
        match type_ {
            Type::Imported(path) => paths.insert(format!("slipway_framework::{path}")),
            Type::Map(_) => paths.insert("std::collections::BTreeMap".to_owned()),
            _ => continue,
        };
    }
    paths.iter().map(|path| format!("use {path};\n")).collect()
}

fn re_exports(module: &Module) -> String {
    let mut by_home: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for (name, home) in &module.shared {
        by_home.entry(home).or_default().push(name);
    }
    let mut text = String::new();
    for (home, names) in by_home {
        text += &format!(
            "\n// These are the same at both versions.\npub use crate::{home}::{{{}}};\n",
            names.join(", ")
        );
    }
    text
}

fn declaration(name: &str, item: &Item, root: Option<&Vec<String>>) -> String {
    let (mut text, exact_description) = documentation(&item.description);
    let kind_derive = if root.is_some() {
        "CustomResource, "
    } else {
        ""
    };
    let default = if matches!(item.body, Body::Struct(_)) {
        "Default, "
    } else {
        ""
    };
    text += &format!(
        "#[derive({kind_derive}Clone, Debug, {default}PartialEq, Deserialize, Serialize, JsonSchema)]\n"
    );
    for arguments in root.into_iter().flatten() {
        text += &format!("#[kube({arguments})]\n");
    }
    text += &exact_description;
    text += &extensions(&item.keywords);

    match &item.body {
        Body::Newtype(inner) => text + &format!("pub struct {name}(pub {inner});\n"),
        Body::Struct(fields) => {
            let fields: String = fields.iter().map(field).collect();
            text + &format!(
                "#[serde(rename_all = \"camelCase\")]\npub struct {name} {{\n{fields}}}\n"
            )
        }
    }
}

fn field(field: &Field) -> String {
    let Field {
        identifier, type_, ..
    } = field;
    let (mut text, exact_description) = documentation(&field.description);
    if serde_camel_case(identifier) != field.json_name {
        text += &format!(
            "#[serde(rename = {})]\n",
            literals::string(&field.json_name)
        );
    }
    text += "#[serde(skip_serializing_if = \"Option::is_none\")]\n";

    // The key of a merged list may not be nullable, and must be required or have a default.
    if field.is_required {
        text += "#[schemars(required)]\n";
    } else if field.keywords.contains_key("default") {
        text += &format!("#[serde(default)]\n#[schemars(with = \"{type_}\")]\n");
    }
    text += &exact_description;
    text += &extensions(&field.keywords);
    text + &format!("pub {identifier}: Option<{type_}>,\n")
}

/// The doc comment, and an attribute that keeps its escapes out of the CRD if it has any.
fn documentation(description: &str) -> (String, String) {
    let escaped = markdown(description);
    let exact = if has_same_words(&escaped, description) {
        String::new()
    } else {
        format!(
            "#[schemars(description = {})]\n",
            literals::string(description)
        )
    };
    (comment("///", &escaped), exact)
}

fn extensions(keywords: &Keywords) -> String {
    let mut text = String::new();
    for (keyword, value) in keywords {
        let keyword = literals::string(keyword);
        text += &format!(
            "#[schemars(extend({keyword} = {}))]\n",
            literals::json(value)
        );
    }
    text
}
