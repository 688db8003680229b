//! The shape that a CRD schema gives an object, and how a value measures up to it.

use crate::{Fault, Path};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    JSONSchemaProps, JSONSchemaPropsOrArray, JSONSchemaPropsOrBool,
};
use serde_json::{Value, json};
use std::collections::BTreeMap;

const WHOLE_SECONDS: &str = "0000-00-00T00:00:00";
const WHOLE_SECONDS_IN_UTC: &str = "0000-00-00T00:00:00Z";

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
pub(crate) struct Misfits {
    pub(crate) wrong_types: Vec<Fault>,
    pub(crate) unknown_fields: Vec<Path>,
}

impl Misfits {
    pub(crate) fn is_empty(&self) -> bool {
        self.wrong_types.is_empty() && self.unknown_fields.is_empty()
    }
}

/// Removes from a value all that a CRD with this schema would drop or refuse for its type.
#[derive(Clone, Debug)]
#[doc(hidden)]
pub struct Pruner(Schema);

impl Pruner {
    /// The pruner for a structural schema.
    pub fn new(schema: &JSONSchemaProps) -> Self {
        Self(schema.into())
    }

    /// Removes unknown fields, nulls and values of the wrong type.
    pub fn prune(&self, value: &mut Value) {
        self.0.sift(value);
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
            (Some("array"), _) => match &props.items {
                Some(JSONSchemaPropsOrArray::Schema(item)) => {
                    Shape::List(Box::new(item.as_ref().into()))
                }
                _ => Shape::Any,
            },
            (Some("object"), _) => match &props.additional_properties {
                Some(JSONSchemaPropsOrBool::Schema(entry)) => {
                    Shape::Map(Box::new(entry.as_ref().into()))
                }
                _ => Shape::Struct(
                    props
                        .properties
                        .iter()
                        .flatten()
                        .map(|(k, v)| (k.clone(), v.into()))
                        .collect(),
                ),
            },
            _ => Shape::Any,
        };
        Self {
            nullable: props.nullable == Some(true),
            shape,
        }
    }
}

impl Schema {
    /// The schema of the field at a dotted path.
    pub(crate) fn at(&self, path: &str) -> Option<&Self> {
        path.split('.')
            .try_fold(self, |schema, name| match &schema.shape {
                Shape::Struct(fields) => fields.get(name),
                _ => None,
            })
    }

    /// Removes nulls and values of the wrong type, so that the rest decodes, and reports what does not fit.
    pub(crate) fn sift(&self, value: &mut Value) -> Misfits {
        let mut misfits = Misfits::default();
        if !self.sift_at(value, &Path::default, &mut misfits) {
            *value = self.zero();
        }
        misfits
    }

    /// Whether [`normalize`](Self::normalize) and [`sift`](Self::sift) would leave this field of an object as it is, and
    /// report nothing.
    pub(crate) fn fits_field(&self, name: &str, field: &Value) -> bool {
        let schema = match &self.shape {
            Shape::Any => return true,
            Shape::Map(schema) => Some(&**schema),
            Shape::Struct(fields) => fields.get(name),
            _ => None,
        };
        !field.is_null() && schema.is_some_and(|schema| schema.fits(field))
    }

    fn fits(&self, value: &Value) -> bool {
        match (&self.shape, value) {
            (Shape::List(schema), Value::Array(items)) => {
                items.iter().all(|item| schema.fits(item))
            }
            (Shape::Map(_) | Shape::Struct(_), Value::Object(entries)) => entries
                .iter()
                .all(|(name, entry)| self.fits_field(name, entry)),
            (Shape::Time, Value::String(text)) if !has_layout(text, WHOLE_SECONDS_IN_UTC) => false,
            _ => self.expected_instead_of(value).is_none(),
        }
    }

    /// Returns whether the value may stay. The path is built only when something is wrong.
    fn sift_at(&self, value: &mut Value, path: &dyn Fn() -> Path, misfits: &mut Misfits) -> bool {
        if let Some(expected) = self.expected_instead_of(value) {
            misfits
                .wrong_types
                .push(Fault::wrong_type(path(), type_name(value), expected).about(&*value));
            return false;
        }
        match (&self.shape, value) {
            (Shape::List(schema), Value::Array(items)) => {
                for (index, item) in items.iter_mut().enumerate() {
                    if !schema.sift_at(item, &|| path().index(index), misfits) {
                        // A placeholder keeps later items at their positions.
                        *item = schema.zero();
                    }
                }
            }
            (Shape::Map(schema), Value::Object(entries)) => {
                entries.retain(|key, entry| {
                    !entry.is_null() && schema.sift_at(entry, &|| path().key(key), misfits)
                });
            }
            (Shape::Struct(fields), Value::Object(entries)) => {
                entries.retain(|name, entry| match fields.get(name) {
                    Some(schema) => {
                        !entry.is_null() && schema.sift_at(entry, &|| path().field(name), misfits)
                    }
                    None => {
                        misfits
                            .unknown_fields
                            .push(path().field(&name.escape_debug().to_string()));
                        false
                    }
                })
            }
            _ => {}
        }
        true
    }

    fn expected_instead_of(&self, value: &Value) -> Option<&'static str> {
        let is_int32 = || {
            value
                .as_i64()
                .is_some_and(|number| i32::try_from(number).is_ok())
        };
        let (fits, expected) = match self.shape {
            Shape::Any => return None,
            Shape::Bool => (value.is_boolean(), "a boolean"),
            Shape::Int32 => (is_int32(), "an integer of 32 bits"),
            Shape::Int64 => (value.is_i64(), "an integer of 64 bits"),
            Shape::Number => (value.is_number(), "a number"),
            Shape::Text => (value.is_string(), "a string"),
            Shape::Time => (
                value.as_str().and_then(parse_rfc3339).is_some(),
                "a time such as 2006-01-02T15:04:05Z",
            ),
            Shape::IntOrText => (
                is_int32() || value.is_string(),
                "an integer of 32 bits or a string",
            ),
            Shape::List(_) => (value.is_array(), "an array"),
            Shape::Map(_) | Shape::Struct(_) => (value.is_object(), "an object"),
        };
        (!fits).then_some(expected)
    }

    /// Reads a value as Kubernetes' own types would: a null item or map value is empty, a null field that the schema
    /// would refuse is absent, and a time is whole seconds in UTC.
    ///
    /// The API server drops such fields itself, but not before 1.20, and not after a server-side apply.
    pub(crate) fn normalize(&self, value: &mut Value) {
        let element = |schema: &Self, entry: &mut Value| match entry {
            Value::Null => *entry = schema.zero(),
            entry => schema.normalize(entry),
        };
        match (&self.shape, value) {
            (Shape::List(schema), Value::Array(items)) => {
                items.iter_mut().for_each(|item| element(schema, item))
            }
            (Shape::Map(schema), Value::Object(entries)) => entries
                .values_mut()
                .for_each(|entry| element(schema, entry)),
            (Shape::Struct(fields), Value::Object(entries)) => entries.retain(|name, entry| {
                let Some(schema) = fields.get(name) else {
                    return true;
                };
                schema.normalize(entry);
                !entry.is_null() || schema.nullable || matches!(schema.shape, Shape::Any)
            }),
            (Shape::Time, Value::String(text)) if !has_layout(text, WHOLE_SECONDS_IN_UTC) => {
                if let Some(time) = parse_rfc3339(text) {
                    *text = format!("{time:.0}");
                }
            }
            _ => {}
        }
    }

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

/// jiff also reads ISO 8601 forms that the API server refuses, so the layout is checked as well.
fn parse_rfc3339(text: &str) -> Option<jiff::Timestamp> {
    let (seconds, rest) = text.split_at_checked(WHOLE_SECONDS.len())?;
    let zone = rest.trim_start_matches(|c: char| c == '.' || c.is_ascii_digit());
    let has_zone = ["Z", "+00:00", "-00:00"]
        .iter()
        .any(|layout| has_layout(zone, layout));
    text.parse()
        .ok()
        .filter(|_| has_layout(seconds, WHOLE_SECONDS) && has_zone && !seconds.ends_with("60"))
}

/// A `0` in the layout stands for any digit.
fn has_layout(text: &str, layout: &str) -> bool {
    text.bytes()
        .map(|byte| if byte.is_ascii_digit() { b'0' } else { byte })
        .eq(layout.bytes())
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_fits_exactly_if_normalizing_and_sifting_leave_it_alone() {
        let text = json!({"type": "string", "nullable": true});
        let props = json!({"type": "object", "properties": {
            "any": {"x-kubernetes-preserve-unknown-fields": true},
            "list": {"type": "array", "items": text},
            "map": {"type": "object", "additionalProperties": text},
            "time": {"type": "string", "format": "date-time"},
        }});
        let schema = Schema::from(&serde_json::from_value::<JSONSchemaProps>(props).unwrap());
        let utc = "2018-06-27T00:00:00Z";
        let zoned = "2018-06-27T00:00:00+02:00";
        let fields = json!([null, 1, "a", utc, zoned, [], ["a"], [null], {}, {"a": "b"}, {"a": null}, {"a": 1}]);
        let mut fitting = 0;
        for name in ["any", "list", "map", "time", "unknown"] {
            for value in fields
                .as_array()
                .unwrap()
                .iter()
                .map(|field| json!({name: field}))
            {
                let mut sifted = value.clone();
                schema.normalize(&mut sifted);
                assert_eq!(
                    schema.fits(&value),
                    schema.sift(&mut sifted).is_empty() && sifted == value,
                    "{value}"
                );
                fitting += usize::from(schema.fits(&value));
            }
        }
        assert_eq!(fitting, 16);
    }

    #[test]
    fn times_are_rfc3339_only() {
        for good in ["2018-06-27T00:00:00Z", "2018-06-27T00:00:00.123+02:00"] {
            assert!(parse_rfc3339(good).is_some(), "{good}");
        }
        for bad in [
            "",
            "2018-06-27 00:00:00Z",
            "2018-06-27T00:00Z",
            "2018-13-27T00:00:00Z",
            "2016-12-31T23:59:60Z",
        ] {
            assert!(parse_rfc3339(bad).is_none(), "{bad}");
        }
    }
}
