//! Random objects that follow a schema, or nearly do.

use super::data::places;
use crate::{
    Kind,
    location::Location,
    schema::{Schema, Shape},
};
use fastrand::Rng;
use serde_json::{Map, Value, json};
use std::collections::BTreeMap;

const TEXTS: [&str; 10] = [
    "",
    "a",
    "1.34.3",
    "25%",
    "null",
    "{}",
    "Zürich 東京 🛳",
    "\"quoted\\\" <a&b>",
    "line\nbreak\u{0}\u{2028}",
    "a.b/c~d",
];

/// A seeded source of random objects of any [`Kind`], for property tests.
///
/// The objects have the right field names and types, the required fields, and values within the
/// schema's enums and integer bounds. They pay no heed to its other rules or to the kind's
/// validator, so admission refuses many of them.
pub struct Generator {
    pub(super) rng: Rng,
}

impl Generator {
    /// The same seed gives the same objects.
    pub fn new(seed: u64) -> Self {
        Self {
            rng: Rng::with_seed(seed),
        }
    }

    /// An object that fits the version's schema, or null if the kind has no such version.
    ///
    /// Each optional field is present with the probability `fullness`, from 0 to 1.
    pub fn object(&mut self, kind: &Kind, version: &str, fullness: f64) -> Value {
        let Ok(version) = kind.version(version) else {
            return Value::Null;
        };
        let mut object = self.value(&version.schema, fullness);
        object["apiVersion"] = json!(kind.api_version(version));
        object["kind"] = json!(kind.name());
        object["metadata"] = if self.rng.bool() {
            json!({})
        } else {
            json!({"name": "a", "annotations": {"example.com/note": self.text()}})
        };

        // Only one spelling can be stored.
        for spelling in &version.spellings {
            let unused = if self.rng.bool() {
                &spelling.usual
            } else {
                &spelling.other
            };
            Location::parse(unused).set(&mut object, None);
        }
        object
    }

    /// Replaces a random part of an object with arbitrary JSON, which its schema may not allow.
    pub fn damage(&mut self, object: &mut Value) {
        if let Some(place) = self.rng.choice(places(object)) {
            place.set(object, Some(self.anything(2)));
        }
    }

    fn value(&mut self, schema: &Schema, fullness: f64) -> Value {
        if let Some(choice) = self.rng.choice(&schema.choices) {
            return choice.clone();
        }
        if let Some(example) = &schema.example
            && self.rng.bool()
        {
            return Value::clone(example);
        }

        let count = if fullness < 1.0 {
            self.rng.usize(0..4)
        } else {
            1
        };
        match &schema.shape {
            Shape::Any => match self.anything(3) {
                Value::Null => json!("anything"),
                value => value,
            },
            Shape::Bool => json!(self.rng.bool()),
            Shape::Int32 => self.integer(schema, [0, 1, -1, 600, i32::MAX.into(), i32::MIN.into()]),
            // -1 is left out. As `status.observedGeneration` it stands for no status at all, so
            // conversion may drop it.
            Shape::Int64 => self.integer(
                schema,
                [0, 1, -2, 9_007_199_254_740_993, i64::MAX, i64::MIN],
            ),
            Shape::Number => json!(self.rng.f64()),
            Shape::Text => self.text(),
            Shape::Time => self.pick(["2018-06-27T00:00:00Z", "2030-01-01T12:30:59Z"]),
            Shape::IntOrText => self.pick([json!(0), json!(3), json!("25%"), json!("five")]),
            Shape::List(item) => (0..count).map(|_| self.value(item, fullness)).collect(),
            Shape::Map(entry) => (0..count)
                .map(|index| (format!("example.com/{index}"), self.value(entry, fullness)))
                .collect(),
            Shape::Struct(fields) => self.fields(fields, fullness),
        }
    }

    fn fields(&mut self, schemas: &BTreeMap<String, Schema>, fullness: f64) -> Value {
        let mut object = Map::new();
        for (name, schema) in schemas {
            if !schema.required && self.rng.f64() >= fullness {
                continue;
            }
            let is_null = schema.nullable && fullness < 1.0 && self.rng.u8(0..20) == 0;
            let value = if is_null {
                Value::Null
            } else {
                self.value(schema, fullness)
            };
            object.insert(name.clone(), value);
        }
        object.into()
    }

    /// Any JSON, with at most `depth` levels of lists and objects.
    fn anything(&mut self, depth: u8) -> Value {
        let count = self.rng.usize(0..3);
        let choices = if depth == 0 { 5 } else { 9 };
        match self.rng.u8(0..choices) {
            0 => Value::Null,
            1 => json!(self.rng.bool()),
            2 => json!(self.rng.i64(..)),
            3 => json!(self.rng.f64() * 1e9),
            4 => self.text(),
            5 => (0..count).map(|_| self.anything(depth - 1)).collect(),
            _ => {
                let mut object = Map::new();
                for _ in 0..count {
                    let name = TEXTS[self.rng.usize(..TEXTS.len())];
                    object.insert(name.to_owned(), self.anything(depth - 1));
                }
                object.into()
            }
        }
    }

    fn integer(&mut self, schema: &Schema, choices: [i64; 6]) -> Value {
        self.pick(choices.map(|choice| choice.clamp(*schema.range.start(), *schema.range.end())))
    }

    fn text(&mut self) -> Value {
        self.pick(TEXTS)
    }

    fn pick<T: Into<Value>, const N: usize>(&mut self, choices: [T; N]) -> Value {
        self.rng.choice(choices).map(Into::into).unwrap_or_default()
    }
}
