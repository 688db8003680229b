//! Declares a kind's own type, with all that its CRD says besides the schema.

use super::builder::{Builder, KEEP_UNKNOWN};
use crate::{
    code::{comments::markdown, identifiers::snake_name, literals},
    port::api::{ApiKind, ApiVersion},
};
use serde_json::{Value, json};
use slipway_apply::json::{fields, items, remove_field, text};
use slipway_parity::Shape;

/// kube's derive adds these itself.
const COMMON_FIELDS: [&str; 3] = ["apiVersion", "kind", "metadata"];
/// It refuses a top-level field with one of these identifiers.
const RESERVED_IDENTIFIERS: [&str; 4] = ["api_version", "kind", "metadata", "status"];
const CRATES: &str =
    r#"crates(kube = "kube", kube_core = "kube::core", k8s_openapi = "k8s_openapi")"#;

pub(super) fn add(
    builder: &mut Builder,
    kind: &ApiKind,
    version: &ApiVersion,
    notes: &mut Vec<String>,
) {
    let type_name = &kind.type_name;
    let mut arguments = identity(kind, version);
    let mut content = version.schema.clone();
    for name in COMMON_FIELDS {
        remove_field(&mut content["properties"], name);
    }

    let scale = &version.entry["subresources"]["scale"];
    if version.has_status_subresource() {
        let status = &version.schema["properties"]["status"];
        let status = builder.item_of(status, &format!("{type_name}Status"));
        arguments.push(setting("status", &status.to_string()));
        remove_field(&mut content["properties"], "status");
        if scale.is_object() {
            arguments.push(nested("scale", scale));
        }
    } else if scale.is_object() {
        notes.push(format!(
            "not expressed: {} {}: the subresource scale is left out, since kube's derive has it \
             only beside the subresource status",
            kind.name, version.name
        ));
    }
    for column in items(&version.entry["additionalPrinterColumns"]) {
        arguments.push(nested("printcolumn", column));
    }
    for field in items(&version.entry["selectableFields"]) {
        arguments.push(setting("selectable", text(&field["jsonPath"])));
    }
    arguments.push(r#"derive = "Default", derive = "PartialEq""#.to_owned());
    arguments.push(CRATES.to_owned());

    let spec = &content["properties"]["spec"];
    let has_only_spec =
        fields(&content["properties"]).count() == 1 && content[KEEP_UNKNOWN] != true;
    if has_only_spec && Shape::of(spec) == Shape::Struct {
        let place = format!("{type_name}Spec");
        let item = builder.struct_of(spec, &place, &[]);
        builder.add_root(item, &place, arguments);
    } else {
        let place = format!("{type_name}Fields");
        content["description"] = json!(format!(
            "The top-level fields of `{type_name}`. In Rust they are under its `spec`."
        ));
        let item = builder.struct_of(&content, &place, &RESERVED_IDENTIFIERS);
        arguments.push("no_spec".to_owned());
        builder.add_root(item, &place, arguments);
    }
}

/// Its names, scope and description.
fn identity(kind: &ApiKind, version: &ApiVersion) -> Vec<String> {
    let spec = &kind.crd["spec"];
    let names = &spec["names"];
    let mut type_meta = vec![
        setting("group", text(&spec["group"])),
        setting("version", &version.name),
        setting("kind", &kind.name),
    ];
    if kind.type_name != kind.name {
        type_meta.push(setting("root", &kind.type_name));
    }

    let mut resource = vec![
        setting("plural", text(&names["plural"])),
        setting("singular", text(&names["singular"])),
    ];
    for (argument, listed) in [("shortname", "shortNames"), ("category", "categories")] {
        resource.extend(
            items(&names[listed])
                .iter()
                .map(|name| setting(argument, text(name))),
        );
    }
    if spec["scope"] == "Namespaced" {
        resource.push("namespaced".to_owned());
    }

    let description = match markdown(text(&version.schema["description"])) {
        description if description.is_empty() => format!("The kind {}.", kind.name),
        description => description,
    };
    vec![
        type_meta.join(", "),
        resource.join(", "),
        setting("doc", &description),
    ]
}

fn setting(name: &str, value: &str) -> String {
    format!("{name} = {}", literals::string(value))
}

/// An argument such as `scale(spec_replicas_path = "...")`, from the same object in a CRD.
fn nested(name: &str, object: &Value) -> String {
    let settings: Vec<String> = fields(object)
        .map(|(key, value)| format!("{} = {}", snake_name(key), literals::json(value)))
        .collect();
    format!("{name}({})", settings.join(", "))
}
