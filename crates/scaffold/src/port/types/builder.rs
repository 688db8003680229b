//! Finds the Rust type for a structural schema, and declares the items that it needs.

use super::model::{Body, Field, Item, Keywords, Module, Type};
use crate::code::identifiers::{Namespace, snake_name, type_name};
use serde_json::{Value, json};
use slipway_apply::json::{fields, items, text};
use slipway_parity::Shape;
use std::collections::BTreeMap;

pub(super) const KEEP_UNKNOWN: &str = "x-kubernetes-preserve-unknown-fields";
const MAP_TYPE: &str = "x-kubernetes-map-type";

const OPAQUE: &str = "core::Opaque";
const INT_OR_STRING: &str = "k8s_openapi::apimachinery::pkg::util::intstr::IntOrString";
const QUANTITY: &str = "k8s_openapi::apimachinery::pkg::api::resource::Quantity";
const TIME: &str = "k8s_openapi::apimachinery::pkg::apis::meta::v1::Time";
const MICRO_TIME: &str = "k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime";

/// Collects the items of one version's module. Kinds that use the same definition share its item.
pub(super) struct Builder<'a> {
    module: Module,
    names: Namespace,
    definitions: &'a BTreeMap<String, Value>,
}

impl<'a> Builder<'a> {
    pub(super) fn new(
        name: &str,
        names: Namespace,
        definitions: &'a BTreeMap<String, Value>,
    ) -> Self {
        let module = Module {
            name: name.to_owned(),
            ..Module::default()
        };
        Self {
            module,
            names,
            definitions,
        }
    }

    pub(super) fn finish(self) -> Module {
        self.module
    }

    /// Derives a kind's type from the item, with these arguments to `#[kube(...)]`.
    pub(super) fn add_root(&mut self, item: Item, place: &str, arguments: Vec<String>) {
        let mut name = self.declare(item.clone(), place);
        // An item can have only one such derive.
        if self.module.roots.contains_key(&name) {
            name = self.names.take(place, place);
            self.module.items.push((name.clone(), item));
        }
        self.module.roots.insert(name, arguments);
    }

    /// The struct for an object's schema. `place` names it if no definition does, or if that name is
    /// taken. Its fields keep clear of the `reserved` identifiers.
    pub(super) fn struct_of(&mut self, schema: &Value, place: &str, reserved: &[&str]) -> Item {
        let wanted_name = definition_name(schema).map_or(place.to_owned(), type_name);
        let mut identifiers = Namespace::without(reserved);
        let mut members = Vec::new();
        for (json_name, field) in fields(&schema["properties"]) {
            let inner_place = format!("{wanted_name}{}", type_name(json_name));
            let (type_, mut keywords) = self.type_of(field, &inner_place);
            keywords.extend(picked(field, &["default"]));

            let wanted = snake_name(json_name);
            let fallback = format!("{}_field", wanted.trim_end_matches('_'));
            members.push(Field {
                identifier: identifiers.take(&wanted, &fallback),
                json_name: json_name.clone(),
                description: text(&field["description"]).to_owned(),
                type_,
                keywords,
                is_required: items(&schema["required"])
                    .iter()
                    .any(|name| name == json_name),
            });
        }

        // The schema's own description may be that of the field which refers to the definition.
        let definition = self.definitions.get(text(&schema["title"]));
        Item {
            wanted_name,
            description: text(&definition.unwrap_or(schema)["description"]).to_owned(),
            keywords: picked(schema, &[KEEP_UNKNOWN, MAP_TYPE]),
            body: Body::Struct(members),
        }
    }

    /// A type that implies all the schema's keywords, for a place where there is no field.
    fn element_of(&mut self, schema: &Value, place: &str) -> Type {
        let (type_, keywords) = self.type_of(schema, place);
        let is_nested = type_.element().and_then(Type::element).is_some();
        if keywords.is_empty() && !is_nested {
            return type_;
        }
        self.newtype(type_, keywords, schema, place)
    }

    /// One of the module's own items, whatever the schema is.
    pub(super) fn item_of(&mut self, schema: &Value, place: &str) -> Type {
        match self.type_of(schema, place) {
            (named @ Type::Named(_), _) => named,
            (type_, keywords) => self.newtype(type_, keywords, schema, place),
        }
    }

    fn newtype(&mut self, type_: Type, keywords: Keywords, schema: &Value, place: &str) -> Type {
        let item = Item {
            wanted_name: place.to_owned(),
            description: text(&schema["description"]).to_owned(),
            keywords,
            body: Body::Newtype(type_),
        };
        Type::Named(self.declare(item, place))
    }

    /// The type, and the keywords that it does not imply.
    fn type_of(&mut self, schema: &Value, place: &str) -> (Type, Keywords) {
        match Shape::of(schema) {
            Shape::Struct => {
                let item = self.struct_of(schema, place, &[]);
                (Type::Named(self.declare(item, place)), Keywords::new())
            }
            Shape::List => {
                let item = self.element_of(&schema["items"], &format!("{place}Item"));
                let keywords = ["x-kubernetes-list-type", "x-kubernetes-list-map-keys"];
                (Type::List(item.into()), picked(schema, &keywords))
            }
            Shape::Map => {
                let value =
                    self.element_of(&schema["additionalProperties"], &format!("{place}Value"));
                (Type::Map(value.into()), picked(schema, &[MAP_TYPE]))
            }
            Shape::Any => (Type::Imported(OPAQUE), picked(schema, &["type", MAP_TYPE])),
            Shape::Text if schema["format"] == "date-time" => time_type(schema),
            scalar => {
                let (type_, implied_format) = scalar_type(scalar, schema);
                let mut keywords = picked(schema, &["format", "pattern"]);
                keywords.retain(|_, format| format != implied_format);
                // Without a maximum, admission takes it for an `IntOrString`, which has 32 bits.
                if type_ == Type::Imported(QUANTITY) {
                    keywords.insert("maximum".to_owned(), json!(1_i64 << 53));
                }
                (type_, keywords)
            }
        }
    }

    /// The item's name. It is added unless the module has it already.
    fn declare(&mut self, item: Item, place: &str) -> String {
        if let Some((name, _)) = self.module.items.iter().find(|(_, known)| *known == item) {
            return name.clone();
        }
        let name = self.names.take(&item.wanted_name, place);
        self.module.items.push((name.clone(), item));
        name
    }
}

/// The type, and the format that its own schema has.
fn scalar_type(shape: Shape, schema: &Value) -> (Type, &'static str) {
    match (shape, text(&schema["format"]), definition_name(schema)) {
        (Shape::Boolean, _, _) => (Type::Builtin("bool"), ""),
        (Shape::Integer, "int32", _) => (Type::Builtin("i32"), "int32"),
        (Shape::Integer, _, _) => (Type::Builtin("i64"), "int64"),
        (Shape::Number, _, _) => (Type::Builtin("f64"), "double"),
        (Shape::IntOrText, _, Some("Quantity")) => (Type::Imported(QUANTITY), ""),
        (Shape::IntOrText, _, _) => (Type::Imported(INT_OR_STRING), ""),
        _ => (Type::Builtin("String"), ""),
    }
}

/// Admission cuts a `date-time` down to whole seconds, as Kubernetes' `Time` does. Any other time
/// gets the format `datetime`, which the API server checks alike, and which admission leaves alone.
fn time_type(schema: &Value) -> (Type, Keywords) {
    let mut keywords = Keywords::from_iter([("format".to_owned(), json!("datetime"))]);
    match definition_name(schema) {
        Some("Time") => (Type::Imported(TIME), Keywords::new()),
        Some("MicroTime") => {
            // Go's clients cannot decode one with another number of digits.
            keywords.insert("pattern".to_owned(), json!(r"\.\d{6}\D"));
            (Type::Imported(MICRO_TIME), keywords)
        }
        _ => (Type::Builtin("String"), keywords),
    }
}

/// The name of the schema's definition without its package, or a suffix such as `_v2`, which a
/// cluster gives to an aggregated server's copy of a definition that it has too.
fn definition_name(schema: &Value) -> Option<&str> {
    let name = schema["title"].as_str()?.rsplit('.').next()?;
    match name.rsplit_once("_v") {
        Some((name, number)) if number.parse::<u32>().is_ok() => Some(name),
        _ => Some(name),
    }
}

fn picked(schema: &Value, keywords: &[&str]) -> Keywords {
    fields(schema)
        .filter(|(keyword, _)| keywords.contains(&keyword.as_str()))
        .map(|(keyword, value)| (keyword.clone(), value.clone()))
        .collect()
}
