//! Turns a document into objects, unpacking lists.

use super::{Cause, Input, Manifest, Origin, limits};
use serde_json::{Map, Value};

const TYPE_FIELDS: [&str; 2] = ["apiVersion", "kind"];

impl Input {
    pub(super) fn unpack(&mut self, value: Value, origin: Origin, item_lines: &[usize]) {
        match value {
            Value::Null => {}
            Value::Object(fields) if fields.is_empty() => {}
            Value::Object(fields) if is_list(&fields) => {
                self.unpack_list(fields, origin, item_lines)
            }
            _ if limits::weight(&value) > limits::OBJECT_VALUES => {
                self.refuse(origin, Cause::ObjectTooLarge)
            }
            Value::Object(fields) => match TYPE_FIELDS
                .into_iter()
                .find(|name| text(&fields, name).is_none())
            {
                Some(name) => self.refuse(origin, Cause::Missing(name)),
                None => self.manifests.push(Manifest {
                    object: fields.into(),
                    origin,
                }),
            },
            _ => self.refuse(origin, Cause::NotAnObject),
        }
    }

    fn unpack_list(&mut self, mut list: Map<String, Value>, origin: Origin, item_lines: &[usize]) {
        let items = match list.remove("items") {
            Some(Value::Array(items)) => items,
            Some(Value::Null) => Vec::new(),
            _ => return self.refuse(origin, Cause::NoItems),
        };
        for name in list
            .keys()
            .filter(|name| *name != "metadata" && !TYPE_FIELDS.contains(&name.as_str()))
        {
            self.refuse(origin.clone(), Cause::UnknownListField(name.clone()));
        }
        // A server leaves the type out of a typed list's items. A plain `List` says nothing about its items.
        let item_kind = text(&list, "kind")
            .and_then(|kind| kind.strip_suffix("List"))
            .filter(|kind| !kind.is_empty());
        let implied = [item_kind.and(text(&list, "apiVersion")), item_kind];
        for (index, mut item) in items.into_iter().enumerate() {
            if let Some(fields) = item.as_object_mut().filter(|fields| !fields.is_empty()) {
                for (name, value) in TYPE_FIELDS.into_iter().zip(implied) {
                    if let Some(value) =
                        value.filter(|_| fields.get(name).is_none_or(|it| it.is_null() || it == ""))
                    {
                        fields.insert(name.to_owned(), value.into());
                    }
                }
            }
            self.unpack(
                item,
                origin.in_item(index, item_lines.get(index).copied()),
                &[],
            );
        }
    }
}

fn is_list(fields: &Map<String, Value>) -> bool {
    // Lists have no name, which tells them from objects of a kind such as AllowList.
    let is_named = fields
        .get("metadata")
        .is_some_and(|it| it["name"].is_string() || it["generateName"].is_string());
    match text(fields, "kind") {
        Some("List") => true,
        Some(kind) => kind.ends_with("List") && fields.contains_key("items") && !is_named,
        None => fields.contains_key("items"),
    }
}

fn text<'a>(fields: &'a Map<String, Value>, name: &str) -> Option<&'a str> {
    fields.get(name)?.as_str().filter(|text| !text.is_empty())
}
