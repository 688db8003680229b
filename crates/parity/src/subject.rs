//! One kind at one version, and the places that its schema has.

use serde_json::{Map, Value, json};
use slipway_apply::{
    Resource,
    json::{fields, items, text},
};
use slipway_core::{Format, Location, Segment};
use std::{collections::VecDeque, fmt};

/// A client does not choose these when it creates an object, or they are the same for every kind.
const NOT_CONTENT: [&str; 4] = ["apiVersion", "kind", "metadata", "status"];

/// One kind at one version. It displays as `ResourceClaim v1`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Subject {
    /// Where it is served.
    pub resource: Resource,
    /// Whether its objects are in namespaces.
    pub is_namespaced: bool,
    /// Its structural schema.
    pub schema: Value,
}

/// The sort of value that a schema describes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// A string.
    Text,
    /// A whole number.
    Integer,
    /// Any number.
    Number,
    /// `true` or `false`.
    Boolean,
    /// A whole number or a string, such as a port or a quantity.
    IntOrText,
    /// A list.
    List,
    /// An object whose keys the client chooses.
    Map,
    /// An object with named fields.
    Struct,
    /// Anything, or a place that the schema lacks.
    Any,
}

impl Shape {
    /// The shape that a structural schema describes.
    pub fn of(schema: &Value) -> Self {
        match text(&schema["type"]) {
            _ if schema["x-kubernetes-int-or-string"] == true => Self::IntOrText,
            "string" => Self::Text,
            "integer" => Self::Integer,
            "number" => Self::Number,
            "boolean" => Self::Boolean,
            "array" => Self::List,
            "object" if schema["properties"].is_object() => Self::Struct,
            "object" if schema["additionalProperties"].is_object() => Self::Map,
            _ => Self::Any,
        }
    }

    /// Whether it is one value, with no parts.
    pub fn is_scalar(self) -> bool {
        !matches!(self, Self::List | Self::Map | Self::Struct | Self::Any)
    }
}

impl Subject {
    /// Each version that the CRD serves, the stored one first.
    pub fn versions_of(crd: &Value) -> Vec<Self> {
        let spec = &crd["spec"];
        let group = text(&spec["group"]);
        let kind = text(&spec["names"]["kind"]);
        let plural = text(&spec["names"]["plural"]);

        let mut versions: Vec<&Value> = items(&spec["versions"]).iter().collect();
        versions.retain(|version| version["served"] == true);
        versions.sort_by_key(|version| version["storage"] != true);
        let subject = |version: &Value| Self {
            resource: Resource::new(group, text(&version["name"]), kind, plural),
            is_namespaced: spec["scope"] == "Namespaced",
            schema: version["schema"]["openAPIV3Schema"].clone(),
        };
        versions.into_iter().map(subject).collect()
    }

    /// Whether `name` is its kind or its plural, in any case.
    pub fn is_called(&self, name: &str) -> bool {
        let names = [&self.resource.kind, &self.resource.plural];
        names.iter().any(|own| own.eq_ignore_ascii_case(name))
    }

    /// An object of this kind that has nothing but its type.
    pub fn empty_object(&self) -> Value {
        self.resource.with_type_meta(json!({"metadata": {}}))
    }

    /// The object's type and what a client says in it, without its metadata and its status.
    pub fn content_of(&self, object: &Value) -> Value {
        let mut content = self.empty_object();
        for (name, value) in fields(object) {
            if !NOT_CONTENT.contains(&name.as_str()) {
                content[name] = without_nulls(value);
            }
        }
        content
    }

    /// The schema at a location or a pattern. It is null if there is none.
    pub fn schema_at(&self, location: &Location) -> &Value {
        let mut schema = &self.schema;
        for segment in &location.0 {
            schema = match (Shape::of(schema), segment.name()) {
                (Shape::Struct, Some(name)) => &schema["properties"][name],
                (Shape::List, None) => &schema["items"],
                (Shape::Map, _) => &schema["additionalProperties"],
                _ => &Value::Null,
            };
        }
        schema
    }

    /// The shape at a location or a pattern.
    pub fn shape_at(&self, location: &Location) -> Shape {
        Shape::of(self.schema_at(location))
    }

    /// The names of the fields that a client can set in the struct at `location`.
    ///
    /// A name that no path could hold, such as one with a dot, is left out.
    pub fn field_names(&self, location: &Location) -> Vec<&str> {
        let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "_-".contains(letter);
        fields(&self.schema_at(location)["properties"])
            .map(|(name, _)| name.as_str())
            .filter(|name| !name.is_empty() && name.chars().all(is_plain))
            .filter(|name| !location.0.is_empty() || !NOT_CONTENT.contains(name))
            .collect()
    }

    /// Every place of the content, with `[*]` for list items and map values, the shallowest first.
    pub fn patterns(&self) -> Vec<Location> {
        let mut patterns = Vec::new();
        let mut parents = VecDeque::from([Location::default()]);
        while let Some(parent) = parents.pop_front() {
            let children = match self.shape_at(&parent) {
                Shape::List | Shape::Map => vec![parent.join(Segment::Each)],
                _ => {
                    let names = self.field_names(&parent).into_iter();
                    names.map(|name| parent.field(name)).collect()
                }
            };
            patterns.extend(children.clone());
            parents.extend(children);
        }
        patterns
    }
}

#[cfg(test)]
impl Subject {
    /// A kind that has these top-level fields.
    pub(crate) fn for_test(properties: Value) -> Self {
        Self {
            resource: Resource::new("example.com", "v1", "Thing", "things"),
            is_namespaced: false,
            schema: json!({"type": "object", "properties": properties}),
        }
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.resource.kind, self.resource.version)
    }
}

/// The schema without its titles and descriptions, in which versions that agree may differ.
pub fn structure(schema: &Value) -> Value {
    if !schema.is_object() {
        return schema.clone();
    }
    let is_prose =
        |key: &str, value: &Value| ["title", "description"].contains(&key) && value.is_string();
    fields(schema)
        .filter(|(key, value)| !is_prose(key, value))
        .map(|(key, value)| (key.clone(), structure(value)))
        .collect()
}

/// A schema's format, or empty. Generated CRDs have a pattern in place of the format `byte`.
pub(crate) fn format_of(schema: &Value) -> &str {
    match schema["pattern"].as_str() {
        Some(pattern) if pattern == Format::Base64.pattern().as_str() => "byte",
        _ => text(&schema["format"]),
    }
}

/// A Go server writes null for some fields that are unset.
pub(crate) fn without_nulls(value: &Value) -> Value {
    match value {
        Value::Object(fields) => {
            let set = fields.iter().filter(|(_, field)| !field.is_null());
            let kept: Map<String, Value> = set
                .map(|(name, field)| (name.clone(), without_nulls(field)))
                .collect();
            Value::Object(kept)
        }
        Value::Array(items) => items.iter().map(without_nulls).collect(),
        _ => value.clone(),
    }
}
