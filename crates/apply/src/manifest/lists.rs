//! Turns a document into objects, and replaces each list by its items.

use super::{
    error::Cause,
    input::{Input, Manifest},
    limits::{self, Size},
    origin::Origin,
};
use serde_json::{Map, Value};

const TYPE_FIELDS: [&str; 2] = ["apiVersion", "kind"];

/// Adds the objects in `value` to `input`. If it is a list, `item_lines` says where its items
/// start.
pub(super) fn unpack(input: &mut Input, value: Value, origin: Origin, item_lines: &[usize]) {
    match value {
        Value::Null => {}
        Value::Object(fields) if fields.is_empty() => {}
        Value::Object(fields) if is_list(&fields) => unpack_list(input, fields, origin, item_lines),
        _ if Size::of(&value).values > limits::OBJECT_VALUES => {
            input.add_error(origin, Cause::ObjectTooLarge)
        }
        Value::Object(fields) => add_object(input, fields, origin),
        _ => input.add_error(origin, Cause::NotAnObject),
    }
}

fn add_object(input: &mut Input, fields: Map<String, Value>, origin: Origin) {
    for name in TYPE_FIELDS {
        if non_empty_string(&fields, name).is_none() {
            input.add_error(origin, Cause::Missing(name));
            return;
        }
    }
    let object = fields.into();
    input.manifests.push(Manifest { object, origin });
}

fn unpack_list(
    input: &mut Input,
    mut list: Map<String, Value>,
    origin: Origin,
    item_lines: &[usize],
) {
    let items = match list.remove("items") {
        Some(Value::Array(items)) => items,
        Some(Value::Null) => Vec::new(),
        _ => {
            input.add_error(origin, Cause::NoItems);
            return;
        }
    };
    for name in list.keys() {
        if name != "metadata" && !TYPE_FIELDS.contains(&name.as_str()) {
            input.add_error(origin.clone(), Cause::UnknownListField(name.clone()));
        }
    }

    for (index, mut item) in items.into_iter().enumerate() {
        if let Value::Object(fields) = &mut item
            && !fields.is_empty()
        {
            inherit_type(fields, &list);
        }
        let origin = origin.in_item(index, item_lines.get(index).copied());
        unpack(input, item, origin, &[]);
    }
}

/// The server leaves `apiVersion` and `kind` out of the items of a typed list, such as a PodList.
/// This puts them back. A plain `List` says nothing about its items.
fn inherit_type(item: &mut Map<String, Value>, list: &Map<String, Value>) {
    let list_kind = non_empty_string(list, "kind").unwrap_or_default();
    let item_kind = list_kind.strip_suffix("List").unwrap_or_default();
    if item_kind.is_empty() {
        return;
    }
    set_if_absent(item, "kind", item_kind);
    if let Some(api_version) = non_empty_string(list, "apiVersion") {
        set_if_absent(item, "apiVersion", api_version);
    }
}

fn set_if_absent(fields: &mut Map<String, Value>, name: &str, value: &str) {
    let field = fields.entry(name).or_insert(Value::Null);
    if field.is_null() || *field == "" {
        *field = value.into();
    }
}

fn is_list(fields: &Map<String, Value>) -> bool {
    // A list has no name. That tells it apart from an object of a kind such as AllowList.
    let is_named = fields.get("metadata").is_some_and(|metadata| {
        metadata["name"].is_string() || metadata["generateName"].is_string()
    });
    match non_empty_string(fields, "kind") {
        Some("List") => true,
        Some(kind) => kind.ends_with("List") && fields.contains_key("items") && !is_named,
        None => fields.contains_key("items"),
    }
}

fn non_empty_string<'a>(fields: &'a Map<String, Value>, name: &str) -> Option<&'a str> {
    fields.get(name)?.as_str().filter(|text| !text.is_empty())
}
