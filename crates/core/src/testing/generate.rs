//! Random objects that follow a schema, or nearly do.

use crate::{
    Kind,
    schema::{Schema, Shape},
};
use fastrand::Rng;
use serde_json::{Map, Value, json};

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

/// A seeded source of objects of any [`Kind`].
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

    /// An object that fits the version's schema, with each field present at the odds `fullness`, from 0 to 1.
    pub fn object(&mut self, kind: &Kind, version: &str, fullness: f64) -> Value {
        let Ok(version) = kind.version(version) else {
            return Value::Null;
        };
        let mut object = self.value(&version.schema, fullness);
        object["apiVersion"] = json!(kind.api_version(version));
        object["kind"] = json!(kind.name());
        object["metadata"] = match self.rng.bool() {
            true => json!({}),
            false => json!({"name": "a", "annotations": {"example.com/note": self.text()}}),
        };
        // Only one spelling can be stored.
        for spelling in version.spellings() {
            let surplus = if self.rng.bool() {
                &spelling.usual
            } else {
                &spelling.other
            };
            remove(&mut object, &format!("/{}", surplus.replace('.', "/")));
        }
        object
    }

    /// Replaces a random part of an object with arbitrary JSON, as no schema would let through.
    pub fn damage(&mut self, object: &mut Value) {
        let mut pointers = Vec::new();
        walk(object, "", &mut |pointer, _| {
            pointers.push(pointer.to_owned())
        });
        pointers.retain(|pointer| !["", "/apiVersion", "/kind"].contains(&pointer.as_str()));
        if let Some(part) = self
            .rng
            .choice(pointers)
            .and_then(|pointer| object.pointer_mut(&pointer))
        {
            *part = self.anything(2);
        }
    }

    fn value(&mut self, schema: &Schema, fullness: f64) -> Value {
        let count = if fullness < 1.0 {
            self.rng.usize(0..3)
        } else {
            1
        };
        match &schema.shape {
            Shape::Any => match self.anything(3) {
                Value::Null => json!("anything"),
                value => value,
            },
            Shape::Bool => json!(self.rng.bool()),
            Shape::Int32 => self.pick([0, 1, -1, 600, i32::MAX, i32::MIN]),
            // Not -1: as a status's `observedGeneration` that stands for no status, which conversion may drop.
            Shape::Int64 => self.pick([0, 1, -2, 9_007_199_254_740_993, i64::MAX, i64::MIN]),
            Shape::Number => json!(self.rng.f64()),
            Shape::Text => self.text(),
            Shape::Time => self.pick(["2018-06-27T00:00:00Z", "2030-01-01T12:30:59Z"]),
            Shape::IntOrText => self.pick([json!(0), json!(3), json!("25%"), json!("five")]),
            Shape::List(item) => (0..count).map(|_| self.value(item, fullness)).collect(),
            Shape::Map(entry) => (0..count)
                .map(|n| (format!("example.com/{n}"), self.value(entry, fullness)))
                .collect(),
            Shape::Struct(fields) => {
                let mut object = Map::new();
                for (name, field) in fields {
                    if self.rng.f64() < fullness {
                        let null = field.nullable && fullness < 1.0 && self.rng.u8(0..20) == 0;
                        object.insert(
                            name.clone(),
                            if null {
                                Value::Null
                            } else {
                                self.value(field, fullness)
                            },
                        );
                    }
                }
                Value::Object(object)
            }
        }
    }

    fn anything(&mut self, depth: u8) -> Value {
        let count = self.rng.usize(0..3);
        match self.rng.u8(0..if depth == 0 { 5 } else { 9 }) {
            0 => Value::Null,
            1 => json!(self.rng.bool()),
            2 => json!(self.rng.i64(..)),
            3 => json!(self.rng.f64() * 1e9),
            4 => self.text(),
            5 => (0..count).map(|_| self.anything(depth - 1)).collect(),
            _ => (0..count)
                .map(|_| {
                    (
                        TEXTS[self.rng.usize(..TEXTS.len())],
                        self.anything(depth - 1),
                    )
                })
                .collect(),
        }
    }

    fn text(&mut self) -> Value {
        self.pick(TEXTS)
    }

    fn pick<T: Into<Value>, const N: usize>(&mut self, choices: [T; N]) -> Value {
        self.rng.choice(choices).map(Into::into).unwrap_or_default()
    }
}

/// Visits every part that is not inside a list, with its JSON pointer.
pub(super) fn walk(value: &Value, pointer: &str, visit: &mut impl FnMut(&str, &Value)) {
    visit(pointer, value);
    for (name, field) in value.as_object().into_iter().flatten() {
        walk(
            field,
            &format!("{pointer}/{}", name.replace('~', "~0").replace('/', "~1")),
            visit,
        );
    }
}

pub(super) fn remove(object: &mut Value, pointer: &str) {
    if let Some((parent, name)) = pointer.rsplit_once('/') {
        let name = name.replace("~1", "/").replace("~0", "~");
        object
            .pointer_mut(parent)
            .and_then(Value::as_object_mut)
            .map(|fields| fields.remove(&name));
    }
}
