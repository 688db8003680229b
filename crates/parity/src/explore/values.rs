//! The values to try in a field.

use super::messages;
use crate::{Shape, Subject, subject::format_of};
use serde_json::{Value, json};
use slipway_apply::json::text;
use slipway_core::{Location, field_rules::is_empty};
use std::collections::BTreeMap;

/// A string that no format and no enum has.
pub(crate) const GARBAGE: &str = "Not valid! ~";
/// Many fields take this beside the values of their format or their enum.
pub(crate) const WILDCARD: &str = "*";
/// How many known values are kept for each place.
const MAX_KNOWN: usize = 3;
/// One string of each common form. The hosts and addresses are reserved, and lead nowhere.
const STRINGS: [&str; 16] = [
    "a",
    "example.invalid/a",
    "a.example.invalid",
    "true",
    "1",
    "1s",
    "1.0.0",
    "https://example.invalid",
    "/a",
    "192.0.2.1",
    "192.0.2.0/24",
    "123e4567-e89b-42d3-a456-426614174000",
    "A",
    WILDCARD,
    "0 0 * * *",
    "metadata.name",
];
pub(super) const KEYS: [&str; 3] = ["a", "example.invalid/a", "a.example.invalid"];

/// The first value to try for a schema.
pub(crate) fn starter(schema: &Value) -> Value {
    match Shape::of(schema) {
        Shape::Struct => json!({}),
        Shape::List => json!([starter(&schema["items"])]),
        Shape::Map => json!({KEYS[0]: starter(&schema["additionalProperties"])}),
        _ => common_values(schema).swap_remove(0),
    }
}

/// Values of each common form, for a schema that is not a struct, a list or a map.
fn common_values(schema: &Value) -> Vec<Value> {
    match (Shape::of(schema), format_of(schema)) {
        (Shape::Text, "date-time") => vec![json!("2020-01-02T03:04:05Z")],
        (Shape::Text, "byte") => vec![json!("YQ==")],
        (Shape::Text, _) => STRINGS.map(Value::from).into(),
        (Shape::Integer | Shape::Number, _) => {
            [1, 2, 10, 100, 1000, 10_000].map(Value::from).into()
        }
        (Shape::Boolean, _) => vec![json!(true), json!(false)],
        (Shape::IntOrText, _) => vec![json!("1"), json!(1), json!("a"), json!("10%"), json!("2")],
        _ => vec![
            json!({"labels": {"a": "a"}}),
            json!({"apiVersion": "v1", "kind": "ConfigMap"}),
        ],
    }
}

/// The values that the server has accepted or offered, by their patterns.
#[derive(Default)]
pub(crate) struct Vocabulary {
    accepted: BTreeMap<Location, Vec<Value>>,
    choices: BTreeMap<Location, Vec<Value>>,
}

impl Vocabulary {
    /// Notes the values of a valid object.
    pub(crate) fn add(&mut self, patterns: &[Location], object: &Value) {
        for pattern in patterns {
            for (_, value) in pattern.find_in(object) {
                let known = self.accepted.entry(pattern.clone()).or_default();
                if !is_empty(value) && known.len() < MAX_KNOWN && !known.contains(value) {
                    known.push(value.clone());
                }
            }
        }
    }

    pub(crate) fn add_choices(&mut self, pattern: &Location, choices: &[String]) {
        let choices = choices.iter().map(|choice| json!(choice));
        self.choices.insert(pattern.clone(), choices.collect());
    }

    /// The values between which a field switches: those of an enum, or of a boolean.
    pub(crate) fn choices(&self, subject: &Subject, location: &Location) -> Vec<Value> {
        match subject.shape_at(location) {
            Shape::Boolean => vec![json!(true), json!(false)],
            _ => self
                .choices
                .get(&location.pattern())
                .cloned()
                .unwrap_or_default(),
        }
    }

    /// The value most likely to be valid at `location`.
    pub(crate) fn best(&self, subject: &Subject, location: &Location) -> Value {
        let known = self.known(subject, location).into_iter().next();
        known.unwrap_or_else(|| starter(subject.schema_at(location)))
    }

    /// The values to try for a scalar, the likeliest first. `message` is why the last was refused.
    pub(crate) fn candidates(
        &self,
        subject: &Subject,
        location: &Location,
        message: &str,
    ) -> Vec<Value> {
        let schema = subject.schema_at(location);
        let mut candidates = self.known(subject, location);
        let mut common = common_values(schema).into_iter();
        match Shape::of(schema) {
            Shape::Text => {
                let mut offered = messages::quoted(message);
                offered.retain(|word| word.starts_with(char::is_alphanumeric));
                candidates.extend(offered.into_iter().map(Value::from));
                // Most strings are of the first few forms, and a description quotes much else.
                candidates.extend(common.by_ref().take(4));
                let description = text(&schema["description"]);
                let mut described = messages::described_choices(description);
                described.extend(messages::quoted(description));
                candidates.extend(described.into_iter().take(6).map(Value::from));
            }
            Shape::Integer => {
                let words = message.split(|letter: char| !letter.is_ascii_digit());
                let numbers = words.filter_map(|word| word.parse::<i32>().ok());
                candidates.extend(numbers.take(3).map(Value::from));
            }
            _ => {}
        }
        candidates.extend(common);
        candidates
    }

    /// The values of this place, and then those of fields with its name and schema elsewhere.
    fn known(&self, subject: &Subject, location: &Location) -> Vec<Value> {
        let pattern = location.pattern();
        let schema = subject.schema_at(location);
        let mut known = self.accepted.get(&pattern).cloned().unwrap_or_default();
        known.extend(self.choices.get(&pattern).cloned().unwrap_or_default());
        for (other, values) in &self.accepted {
            let is_namesake = other.name().is_some() && other.name() == pattern.name();
            if is_namesake && *other != pattern && is_alike(subject.schema_at(other), schema) {
                known.extend(values.iter().take(1).cloned());
            }
        }
        known
    }
}

fn is_alike(one: &Value, other: &Value) -> bool {
    [
        "type",
        "format",
        "properties",
        "items",
        "additionalProperties",
    ]
    .iter()
    .all(|keyword| one[keyword] == other[keyword])
}
