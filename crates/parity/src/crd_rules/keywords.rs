//! Puts rules into a structural schema.

use super::cel;
use crate::{Shape, Subject};
use serde_json::{Value, json};
use slipway_apply::json::remove_field;
use slipway_core::{
    Location, Segment,
    field_rules::{Check, Rule},
};

const CEL_RULES: &str = "x-kubernetes-validations";

/// The subject's schema with the rules.
pub(super) fn schema_with(subject: &Subject, rules: &[Rule]) -> Value {
    let mut root = subject.schema.clone();
    for rule in rules {
        if let Some(cel) = cel::translate(subject, rule) {
            let entry = json!({"rule": cel.expression, "message": cel.message});
            if let Some(schema) = schema_at(&mut root, &cel.at) {
                append(schema, CEL_RULES, entry);
            }
            continue;
        }
        if rule.check == Check::Required
            && let Some(parent) = schema_at(&mut root, &rule.field.parent())
        {
            append(parent, "required", json!(rule.field.name()));
        }
        let is_not_empty =
            |other: &Rule| other.field == rule.field && other.check == Check::NotEmpty;
        if let Some(schema) = schema_at(&mut root, &rule.field) {
            add_keywords(schema, &rule.check, !rules.iter().any(is_not_empty));
        }
    }
    root
}

/// A rule says nothing of an empty string, so a keyword must let one through if it `may_be_empty`.
fn add_keywords(schema: &mut Value, check: &Check, may_be_empty: bool) {
    let (fewest, most) = match Shape::of(schema) {
        Shape::List => ("minItems", "maxItems"),
        Shape::Map => ("minProperties", "maxProperties"),
        _ => ("minLength", "maxLength"),
    };
    match check {
        Check::Default(value) => schema["default"] = value.clone(),
        // A null would count as set.
        Check::Required => remove_field(schema, "nullable"),
        Check::NotEmpty if schema[fewest].is_null() => schema[fewest] = json!(1),
        Check::Enum(values) => {
            schema["enum"] = json!(values);
            if may_be_empty {
                append(schema, "enum", json!(""));
            }
        }
        Check::Format(_, pattern) | Check::Pattern(pattern) => {
            let or_empty = if may_be_empty { "^$|" } else { "" };
            schema["pattern"] = json!(format!("{or_empty}{}", pattern.as_str()));
        }
        Check::MinLength(limit) if may_be_empty => {
            schema["anyOf"] = json!([{"maxLength": 0}, {"minLength": limit}]);
        }
        Check::MinLength(limit) => schema[fewest] = json!(limit),
        Check::MaxLength(limit) | Check::MaxItems(limit) => schema[most] = json!(limit),
        Check::Minimum(limit) => schema["minimum"] = json!(limit),
        Check::Maximum(limit) => schema["maximum"] = json!(limit),
        _ => {}
    }
}

pub(super) fn schema_at<'a>(root: &'a mut Value, pattern: &Location) -> Option<&'a mut Value> {
    pattern
        .0
        .iter()
        .try_fold(root, |schema, segment| match segment {
            Segment::Field(name) => schema.get_mut("properties")?.get_mut(name),
            _ if schema["type"] == "array" => schema.get_mut("items"),
            _ => schema.get_mut("additionalProperties"),
        })
}

fn append(schema: &mut Value, keyword: &str, entry: Value) {
    match &mut schema[keyword] {
        Value::Array(entries) if entries.contains(&entry) => {}
        Value::Array(entries) => entries.push(entry),
        unset => *unset = json!([entry]),
    }
}
