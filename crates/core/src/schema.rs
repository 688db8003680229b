//! The structure that a CRD's schema gives an object, and pruning and normalizing by it.

use crate::{Fault, Path, timestamp::parse_rfc3339};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    JSONSchemaProps, JSONSchemaPropsOrArray, JSONSchemaPropsOrBool,
};
use serde_json::{Value, json};
use std::collections::BTreeMap;

/// A structural schema, reduced to its field names and types.
#[derive(Clone, Debug)]
pub(crate) struct Schema {
    pub(crate) nullable: bool,
    pub(crate) shape: Shape,
}

#[derive(Clone, Debug)]
pub(crate) enum Shape {
    Any,
    Bool,
    Int32,
    Int64,
    Number,
    Text,
    Time,
    IntOrText,
    List(Box<Schema>),
    Map(Box<Schema>),
    Struct(BTreeMap<String, Schema>),
}

/// Where a value departs from its schema.
#[derive(Debug, Default)]
pub(crate) struct Violations {
    pub(crate) wrong_types: Vec<Fault>,
    pub(crate) unknown_fields: Vec<Path>,
}

impl Violations {
    pub(crate) fn is_empty(&self) -> bool {
        self.wrong_types.is_empty() && self.unknown_fields.is_empty()
    }
}

impl From<&JSONSchemaProps> for Schema {
    fn from(props: &JSONSchemaProps) -> Self {
        let shape = match (props.type_.as_deref(), props.format.as_deref()) {
            _ if props.x_kubernetes_int_or_string == Some(true) => Shape::IntOrText,
            _ if props.x_kubernetes_preserve_unknown_fields == Some(true) => Shape::Any,
            (Some("boolean"), _) => Shape::Bool,
            (Some("integer"), Some("int32")) => Shape::Int32,
            (Some("integer"), _) => Shape::Int64,
            (Some("number"), _) => Shape::Number,
            (Some("string"), Some("date-time")) => Shape::Time,
            (Some("string"), _) => Shape::Text,
            (Some("array"), _) => array_shape(props),
            (Some("object"), _) => object_shape(props),
            _ => Shape::Any,
        };
        Self {
            nullable: props.nullable == Some(true),
            shape,
        }
    }
}

fn array_shape(props: &JSONSchemaProps) -> Shape {
    match &props.items {
        Some(JSONSchemaPropsOrArray::Schema(item)) => Shape::List(Box::new(item.as_ref().into())),
        _ => Shape::Any,
    }
}

fn object_shape(props: &JSONSchemaProps) -> Shape {
    if let Some(JSONSchemaPropsOrBool::Schema(entry)) = &props.additional_properties {
        return Shape::Map(Box::new(entry.as_ref().into()));
    }
    let properties = props.properties.iter().flatten();
    let fields = properties.map(|(name, field)| (name.clone(), field.into()));
    Shape::Struct(fields.collect())
}

impl Schema {
    /// The schema of the field at a dotted path.
    pub(crate) fn at(&self, path: &str) -> Option<&Self> {
        let mut schema = self;
        for name in path.split('.') {
            let Shape::Struct(fields) = &schema.shape else {
                return None;
            };
            schema = fields.get(name)?;
        }
        Some(schema)
    }

    /// Removes unknown fields, nulls and values of the wrong type, so that the rest decodes.
    pub(crate) fn prune(&self, value: &mut Value) -> Violations {
        let mut violations = Violations::default();
        if !self.prune_at(value, Path::default(), &mut violations) {
            *value = self.zero();
        }
        violations
    }

    /// What [`prune`](Self::prune) would report.
    pub(crate) fn violations(&self, value: &Value) -> Violations {
        self.prune(&mut value.clone())
    }

    /// Prunes what the value holds. Returns whether the value itself has the right type.
    fn prune_at(&self, value: &mut Value, path: Path, violations: &mut Violations) -> bool {
        if let Err(expected) = self.check_type(value) {
            let fault = Fault::wrong_type(path, type_name(value), expected).about(&*value);
            violations.wrong_types.push(fault);
            return false;
        }

        match (&self.shape, value) {
            (Shape::List(schema), Value::Array(items)) => {
                for (index, item) in items.iter_mut().enumerate() {
                    if !schema.prune_at(item, path.index(index), violations) {
                        // A placeholder keeps later items at their positions.
                        *item = schema.zero();
                    }
                }
            }
            (Shape::Map(schema), Value::Object(entries)) => {
                entries.retain(|key, entry| {
                    !entry.is_null() && schema.prune_at(entry, path.key(key), violations)
                });
            }
            (Shape::Struct(schemas), Value::Object(fields)) => {
                fields.retain(|name, field| {
                    let Some(schema) = schemas.get(name) else {
                        let name = name.escape_debug().to_string();
                        violations.unknown_fields.push(path.field(&name));
                        return false;
                    };
                    !field.is_null() && schema.prune_at(field, path.field(name), violations)
                });
            }
            _ => {}
        }
        true
    }

    /// If the value has the wrong type, the error describes the right one.
    fn check_type(&self, value: &Value) -> Result<(), &'static str> {
        match self.shape {
            Shape::Bool if !value.is_boolean() => Err("a boolean"),
            Shape::Int32 if !is_int32(value) => Err("an integer of 32 bits"),
            Shape::Int64 if !value.is_i64() => Err("an integer of 64 bits"),
            Shape::Number if !value.is_number() => Err("a number"),
            Shape::Text if !value.is_string() => Err("a string"),
            Shape::Time if value.as_str().and_then(parse_rfc3339).is_none() => {
                Err("a time such as 2006-01-02T15:04:05Z")
            }
            Shape::IntOrText if !is_int32(value) && !value.is_string() => {
                Err("an integer of 32 bits or a string")
            }
            Shape::List(_) if !value.is_array() => Err("an array"),
            Shape::Map(_) | Shape::Struct(_) if !value.is_object() => Err("an object"),
            _ => Ok(()),
        }
    }

    /// Removes unknown fields, and unlike [`prune`](Self::prune) nothing else.
    pub(crate) fn remove_unknown_fields(&self, value: &mut Value) {
        match (&self.shape, value) {
            (Shape::List(schema), Value::Array(items)) => {
                for item in items {
                    schema.remove_unknown_fields(item);
                }
            }
            (Shape::Map(schema), Value::Object(entries)) => {
                for entry in entries.values_mut() {
                    schema.remove_unknown_fields(entry);
                }
            }
            (Shape::Struct(schemas), Value::Object(fields)) => {
                fields.retain(|name, field| {
                    let Some(schema) = schemas.get(name) else {
                        return false;
                    };
                    schema.remove_unknown_fields(field);
                    true
                });
            }
            _ => {}
        }
    }

    /// Rewrites a value as Kubernetes' own types would read it. A null list item or map value
    /// becomes its zero value, a null field that the schema would refuse is removed, and a time
    /// becomes whole seconds in UTC.
    ///
    /// The API server removes such null fields itself, but not before 1.20, and not after a
    /// server-side apply.
    pub(crate) fn normalize(&self, value: &mut Value) {
        match (&self.shape, value) {
            (Shape::List(schema), Value::Array(items)) => {
                for item in items {
                    schema.normalize_element(item);
                }
            }
            (Shape::Map(schema), Value::Object(entries)) => {
                for entry in entries.values_mut() {
                    schema.normalize_element(entry);
                }
            }
            (Shape::Struct(schemas), Value::Object(fields)) => {
                fields.retain(|name, field| {
                    let Some(schema) = schemas.get(name) else {
                        return true;
                    };
                    schema.normalize(field);
                    !field.is_null() || schema.nullable || matches!(schema.shape, Shape::Any)
                });
            }
            (Shape::Time, Value::String(text)) => {
                if let Some(time) = parse_rfc3339(text) {
                    *text = format!("{time:.0}");
                }
            }
            _ => {}
        }
    }

    fn normalize_element(&self, element: &mut Value) {
        if element.is_null() {
            *element = self.zero();
        } else {
            self.normalize(element);
        }
    }

    /// The zero value, as in Go.
    fn zero(&self) -> Value {
        match self.shape {
            Shape::Any | Shape::Time => Value::Null,
            Shape::Bool => json!(false),
            Shape::Int32 | Shape::Int64 | Shape::Number | Shape::IntOrText => json!(0),
            Shape::Text => json!(""),
            Shape::List(_) => json!([]),
            Shape::Map(_) | Shape::Struct(_) => json!({}),
        }
    }
}

fn is_int32(value: &Value) -> bool {
    value
        .as_i64()
        .is_some_and(|number| i32::try_from(number).is_ok())
}

fn type_name(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.is_f64() => "number",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}
