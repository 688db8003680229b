//! The schema that a Provider gives for a kind of config.

use regex::Regex;
use serde::{Deserialize, Deserializer, de};
use serde_json::{Map, Value};
use slipway_core::{Fault, Opaque, Path};
use std::collections::BTreeMap;

/// The keywords of a CRD's schema that a config can be checked against here.
///
/// Any other keyword fails to parse, so that no rule is silently left unchecked.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct ConfigSchema {
    #[serde(rename = "type")]
    type_: Option<Type>,
    #[serde(rename = "description")]
    _description: Option<String>,
    properties: BTreeMap<String, Self>,
    required: Vec<String>,
    additional_properties: Option<Box<Self>>,
    #[serde(rename = "x-kubernetes-preserve-unknown-fields")]
    allows_unknown_fields: bool,
    items: Option<Box<Self>>,
    #[serde(rename = "enum")]
    choices: Vec<Value>,
    #[serde(deserialize_with = "pattern")]
    pattern: Option<Regex>,
    minimum: Option<f64>,
    maximum: Option<f64>,
    min_length: Option<usize>,
    max_length: Option<usize>,
    min_items: Option<usize>,
    max_items: Option<usize>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Type {
    Array,
    Boolean,
    Integer,
    Number,
    Object,
    String,
}

impl ConfigSchema {
    /// Reads the schema that is at `path` in a Provider.
    pub fn parse(schema: &Opaque, path: &Path) -> Result<Self, Fault> {
        serde_path_to_error::deserialize(schema.to_value()).map_err(|error| {
            let path = match error.path().iter().next() {
                Some(_) => path.field(&error.path().to_string()),
                None => path.clone(),
            };
            Fault::invalid_unshown(path, error.inner())
        })
    }

    /// The faults of the config at `path`. They show no value, since a config may hold a secret.
    pub fn check(&self, config: &Opaque, path: &Path) -> Vec<Fault> {
        let mut config = config.without_nulls().to_value();
        if let Some(fields) = config.as_object_mut() {
            fields.retain(|name, _| {
                self.properties.contains_key(name) || (name != "apiVersion" && name != "kind")
            });
        }
        let mut faults = Vec::new();
        self.check_value(&config, path, &mut faults);
        faults
    }

    fn check_value(&self, value: &Value, path: &Path, faults: &mut Vec<Fault>) {
        if let Some(detail) = self.broken_rule(value) {
            faults.push(Fault::invalid_unshown(path.clone(), detail).about(value));
            return;
        }
        if let Some(fields) = value.as_object() {
            self.check_fields(fields, path, faults);
        }
        if let Some(items) = value.as_array()
            && let Some(schema) = &self.items
        {
            for (index, item) in items.iter().enumerate() {
                schema.check_value(item, &path.index(index), faults);
            }
        }
    }

    fn check_fields(&self, fields: &Map<String, Value>, path: &Path, faults: &mut Vec<Fault>) {
        for name in &self.required {
            if !fields.contains_key(name) {
                faults.push(Fault::required(path.field(name), "must be set"));
            }
        }
        for (name, field) in fields {
            let path = path.field(&name.escape_debug().to_string());
            let schema = self.properties.get(name);
            match schema.or(self.additional_properties.as_deref()) {
                Some(schema) => schema.check_value(field, &path, faults),
                None if self.allows_unknown_fields => {}
                None => faults.push(Fault::forbidden(path, "the provider has no such field")),
            }
        }
    }

    /// The first rule that the value itself breaks, whatever it holds.
    fn broken_rule(&self, value: &Value) -> Option<String> {
        if let Some(type_) = self.type_
            && !type_.admits(value)
        {
            return Some(format!("must be of type {type_:?}").to_lowercase());
        }
        if !self.choices.is_empty() && !self.choices.contains(value) {
            let choices: Vec<String> = self.choices.iter().map(Value::to_string).collect();
            return Some(format!("must be one of {}", choices.join(", ")));
        }
        match value {
            Value::Number(number) => {
                let bound = broken_bound(number.as_f64()?, self.minimum, self.maximum)?;
                Some(format!("must be {bound}"))
            }
            Value::Array(items) => {
                let bound = broken_bound(items.len(), self.min_items, self.max_items)?;
                Some(format!("must have {bound} items"))
            }
            Value::String(text) => {
                let length = text.chars().count();
                if let Some(bound) = broken_bound(length, self.min_length, self.max_length) {
                    return Some(format!("must have {bound} characters"));
                }
                let pattern = self.pattern.as_ref()?;
                (!pattern.is_match(text)).then(|| format!("must match {pattern}"))
            }
            _ => None,
        }
    }
}

impl Type {
    fn admits(self, value: &Value) -> bool {
        match self {
            Self::Array => value.is_array(),
            Self::Boolean => value.is_boolean(),
            Self::Integer => value.is_i64() || value.is_u64(),
            Self::Number => value.is_number(),
            Self::Object => value.is_object(),
            Self::String => value.is_string(),
        }
    }
}

/// The bound that `actual` breaks, such as `at most 3`.
fn broken_bound<T: PartialOrd + ToString>(
    actual: T,
    minimum: Option<T>,
    maximum: Option<T>,
) -> Option<String> {
    if let Some(minimum) = minimum.filter(|minimum| actual < *minimum) {
        return Some(format!("at least {}", minimum.to_string()));
    }
    let maximum = maximum.filter(|maximum| actual > *maximum)?;
    Some(format!("at most {}", maximum.to_string()))
}

fn pattern<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Regex>, D::Error> {
    let text = String::deserialize(deserializer)?;
    Regex::new(&text).map(Some).map_err(de::Error::custom)
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn parse(schema: Value) -> Result<ConfigSchema, Fault> {
        ConfigSchema::parse(&schema.into(), &Path::new("schema"))
    }

    #[test]
    fn each_keyword_refuses_what_it_should_and_shows_no_value() {
        let schema = parse(json!({
            "type": "object",
            "required": ["size"],
            "properties": {
                "size": {"type": "string", "enum": ["small", "large"]},
                "image": {"type": "string", "pattern": "^ami-", "minLength": 5, "maxLength": 6},
                "disks": {
                    "type": "array",
                    "minItems": 1,
                    "maxItems": 2,
                    "items": {"type": "integer", "minimum": 1, "maximum": 9},
                },
                "tags": {"type": "object", "additionalProperties": {"type": "string"}},
                "free": {"x-kubernetes-preserve-unknown-fields": true},
            },
        }))
        .unwrap();

        for (field, value, expected) in [
            ("image", json!("ami-é1"), ""),
            ("image", json!(null), ""),
            ("free", json!({"a": {"b": 1}}), ""),
            ("apiVersion", json!("v1"), ""),
            ("size", json!(null), "c.size: Required value: must be set"),
            ("size", json!("hush"), r#"must be one of "small", "large""#),
            ("image", json!(1), "must be of type string"),
            ("image", json!("hush!"), "must match ^ami-"),
            ("image", json!("ami-"), "must have at least 5 characters"),
            ("image", json!("ami-hush"), "must have at most 6 characters"),
            ("disks", json!([]), "must have at least 1 items"),
            ("disks", json!([1, 2, 3]), "must have at most 2 items"),
            ("disks", json!([1, 0]), "c.disks[1]: Invalid value"),
            ("disks", json!([10]), "must be at most 9"),
            ("disks", json!([1.5]), "must be of type integer"),
            ("tags", json!({"a": 1}), "c.tags.a: Invalid value"),
            ("sise", json!("hush"), "c.sise: Forbidden"),
        ] {
            let mut config = json!({"kind": "Cloud", "size": "small"});
            config[field] = value;
            let faults = schema.check(&config.clone().into(), &Path::new("c"));
            let text: String = faults.iter().map(Fault::to_string).collect();
            assert_eq!(faults.len(), usize::from(!expected.is_empty()), "{config}");
            assert!(text.contains(expected) && !text.contains("hush"), "{text}");
        }
    }

    #[test]
    fn a_rule_that_could_not_be_checked_is_refused() {
        for (field, expected) in [
            (json!({"format": "cidr"}), "unknown field `format`"),
            (json!({"default": 1}), "unknown field `default`"),
            (json!({"pattern": "("}), "unclosed group"),
            (json!({"type": "text"}), "unknown variant `text`"),
        ] {
            let fault = parse(json!({"properties": {"a": field}})).unwrap_err();
            let text = fault.to_string();
            assert!(text.starts_with("schema.properties.a."), "{text}");
            assert!(text.contains(expected), "{text}");
        }
    }
}
