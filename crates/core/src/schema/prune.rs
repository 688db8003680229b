//! Prunes and normalizes values by their schema.

use super::structure::{Schema, Shape};
use crate::{Fault, Path, timestamp::parse_rfc3339};
use serde_json::Value;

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

impl Schema {
    /// Whether the value is null, or has the right types throughout.
    pub(crate) fn admits(&self, value: &Value) -> bool {
        value.is_null() || self.violations(value).wrong_types.is_empty()
    }

    /// Whether the value also keeps to the enums, the integer bounds and the required fields, without
    /// which it would not decode. The API server checks none of that inside an annotation.
    pub(crate) fn allows(&self, value: &Value) -> bool {
        value.is_null() || (self.admits(value) && self.keeps_bounds(value))
    }

    fn keeps_bounds(&self, value: &Value) -> bool {
        match (&self.shape, value) {
            (_, Value::Null) => !self.required,
            _ if !self.choices.is_empty() => self.choices.contains(value),
            (Shape::Struct(fields), _) => fields
                .iter()
                .all(|(name, field)| field.keeps_bounds(&value[name])),
            (Shape::List(schema), Value::Array(items)) => {
                items.iter().all(|item| schema.keeps_bounds(item))
            }
            (Shape::Map(schema), Value::Object(entries)) => {
                entries.values().all(|entry| schema.keeps_bounds(entry))
            }
            _ => value
                .as_i64()
                .is_none_or(|number| self.range.contains(&number)),
        }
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
            // Go's `IntOrString` has 32 bits. A type that holds more, as a quantity does, has a maximum.
            Shape::IntOrText if value.is_i64() && *self.range.end() < i64::MAX => Ok(()),
            Shape::IntOrText if !is_int32(value) && !value.is_string() => {
                Err("an integer of 32 bits or a string")
            }
            Shape::List(_) if !value.is_array() => Err("an array"),
            Shape::Map(_) | Shape::Struct(_) if !value.is_object() => Err("an object"),
            _ => Ok(()),
        }
    }

    /// Removes the named fields that are null, as typed clients write an unset one. In a map, or in
    /// a field that takes any JSON, a null is data and stays.
    pub(crate) fn remove_unset_fields(&self, value: &mut Value) {
        match (&self.shape, value) {
            (Shape::List(schema), Value::Array(items)) => {
                for item in items {
                    schema.remove_unset_fields(item);
                }
            }
            (Shape::Map(schema), Value::Object(entries)) => {
                for entry in entries.values_mut() {
                    schema.remove_unset_fields(entry);
                }
            }
            (Shape::Struct(schemas), Value::Object(fields)) => {
                fields.retain(|name, field| {
                    let Some(schema) = schemas.get(name) else {
                        return true;
                    };
                    schema.remove_unset_fields(field);
                    !field.is_null()
                });
            }
            _ => {}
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
                    // The API server refuses a null in an enum, even in one that is nullable.
                    let takes_null = schema.nullable && schema.choices.is_empty();
                    !field.is_null() || takes_null || matches!(schema.shape, Shape::Any)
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
