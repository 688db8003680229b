//! Names a place in a schema, and finds what objects have there.

use crate::object::{fields, items, text};
use serde_json::Value;
use std::fmt;

pub(super) const SCALARS: [&str; 4] = ["string", "integer", "number", "boolean"];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Step {
    Field(String),
    EachItem,
    EachValue,
}

/// It displays as `.spec.ports[].name`. A path through fields alone is thus a JSONPath too.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct FieldPath(Vec<Step>);

impl FieldPath {
    pub(super) fn field(&self, name: &str) -> Self {
        self.with(Step::Field(name.to_owned()))
    }

    /// Every item of the list at this path.
    pub(super) fn each_item(&self) -> Self {
        self.with(Step::EachItem)
    }

    /// Every value of the map at this path.
    pub(super) fn each_value(&self) -> Self {
        self.with(Step::EachValue)
    }

    fn with(&self, step: Step) -> Self {
        let mut steps = self.0.clone();
        steps.push(step);
        Self(steps)
    }

    pub(super) fn is_under(&self, top_field: &str) -> bool {
        matches!(self.0.first(), Some(Step::Field(name)) if name == top_field)
    }

    /// The values that `object` has here, without nulls.
    pub(super) fn values_in<'a>(&self, object: &'a Value) -> Vec<&'a Value> {
        let mut found = vec![object];
        for step in &self.0 {
            let mut next = Vec::new();
            for parent in found {
                match step {
                    Step::Field(name) => next.push(&parent[name]),
                    Step::EachItem => next.extend(items(parent)),
                    Step::EachValue => next.extend(fields(parent).map(|(_, value)| value)),
                }
            }
            next.retain(|value| !value.is_null());
            found = next;
        }
        found
    }

    /// The first value that `object` has here, or null.
    pub(super) fn value_in<'a>(&self, object: &'a Value) -> &'a Value {
        self.values_in(object).first().unwrap_or(&&Value::Null)
    }

    /// The part of a structural schema that describes this place.
    pub(super) fn schema_in<'a>(&self, root: &'a mut Value) -> Option<&'a mut Value> {
        self.0.iter().try_fold(root, |schema, step| match step {
            Step::Field(name) => schema.get_mut("properties")?.get_mut(name),
            Step::EachItem => schema.get_mut("items"),
            Step::EachValue => schema.get_mut("additionalProperties"),
        })
    }
}

impl fmt::Display for FieldPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for step in &self.0 {
            match step {
                Step::Field(name) => write!(f, ".{name}")?,
                Step::EachItem => f.write_str("[]")?,
                Step::EachValue => f.write_str(".*")?,
            }
        }
        Ok(())
    }
}

/// A field that an object has at most once, and that holds a single value.
pub(super) struct ScalarField<'a> {
    pub(super) path: FieldPath,
    pub(super) schema: &'a Value,
}

impl<'a> ScalarField<'a> {
    /// Those of a kind's structural schema, the shallowest first, without the type and metadata.
    pub(super) fn all_of(root: &'a Value) -> Vec<Self> {
        let mut found = Vec::new();
        let mut parents = vec![(FieldPath::default(), root)];
        while let Some((parent, parent_schema)) = parents.pop() {
            for (name, schema) in fields(&parent_schema["properties"]) {
                let path = parent.field(name);
                if !is_plain_name(name) || path.is_under("apiVersion") || path.is_under("kind") {
                    continue;
                }
                if is_scalar(schema) {
                    found.push(Self { path, schema });
                } else {
                    parents.push((path, schema));
                }
            }
        }
        found.sort_by_cached_key(|field| (field.path.0.len(), field.path.clone()));
        found
    }

    /// Its OpenAPI type. It is empty for a field that takes an integer or a string.
    pub(super) fn type_name(&self) -> &'a str {
        text(&self.schema["type"])
    }
}

pub(super) fn is_scalar(schema: &Value) -> bool {
    SCALARS.contains(&text(&schema["type"])) || schema["x-kubernetes-int-or-string"] == true
}

/// Whether the name needs no quoting in a JSONPath or a field selector.
pub(super) fn is_plain_name(name: &str) -> bool {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "_-".contains(letter);
    !name.is_empty() && name.chars().all(is_plain)
}

/// A scalar as tables and field selectors show it. Anything else is empty.
pub(super) fn scalar_text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Number(_) | Value::Bool(_) => value.to_string(),
        _ => String::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn a_path_reaches_through_lists_and_maps() {
        let root = FieldPath::default();
        let path = root.field("a").each_item().each_value().field("b");
        let object = json!({"a": [{"x": {"b": 1}, "y": {}}, 7, {"z": {"b": 2}}]});
        assert_eq!(path.to_string(), ".a[].*.b");
        assert_eq!(path.values_in(&object), [1, 2]);
    }

    #[test]
    fn scalar_fields_are_outside_lists_and_have_plain_names() {
        let string = json!({"type": "string"});
        let root = json!({"properties": {
            "kind": string,
            "spec": {"properties": {
                "a": {"properties": {"deep": string}},
                "a,b=c": string,
                "list": {"type": "array", "items": string},
                "port": {"x-kubernetes-int-or-string": true},
            }},
            "top": string,
        }});
        let found = ScalarField::all_of(&root);
        let paths: Vec<String> = found.iter().map(|field| field.path.to_string()).collect();
        assert_eq!(paths, [".top", ".spec.port", ".spec.a.deep"]);
    }
}
