//! Reads a stream of JSON documents.

use super::{
    Cause,
    document::{Document, Documents, Flaw},
    limits, scalar,
};
use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde_json::{Deserializer, Map, Value, value::RawValue};
use std::fmt;

pub(super) fn documents(text: &str) -> Documents {
    let mut documents = Vec::new();
    let mut tally = Tally::default();
    let mut lines = Lines {
        text,
        offset: 0,
        line: 1,
    };
    for json in Deserializer::from_str(text).into_iter::<&RawValue>() {
        tally.values += limits::MAP_WEIGHT;
        documents.push(
            json.map_err(|error| flaw(&error, 1, None))
                .and_then(|json| read(json, &mut lines, &mut tally)),
        );
        if tally.values > limits::VALUES {
            break;
        }
    }
    documents
}

fn read(json: &RawValue, lines: &mut Lines<'_>, tally: &mut Tally) -> Result<Document, Flaw> {
    #[derive(serde::Deserialize)]
    struct List<'a> {
        #[serde(borrow)]
        items: Vec<&'a RawValue>,
    }
    let line = lines.of(json);
    let value = Strict { depth: 0, tally }.deserialize(&mut Deserializer::from_str(json.get()));
    let value = value.map_err(|error| flaw(&error, line, tally.cause.take()))?;
    let items = serde_json::from_str::<List<'_>>(json.get())
        .map(|list| list.items)
        .unwrap_or_default();
    Ok(Document {
        value,
        line,
        item_lines: items.into_iter().map(|item| lines.of(item)).collect(),
    })
}

fn flaw(error: &serde_json::Error, first_line: usize, cause: Option<Cause>) -> Flaw {
    let message = error.to_string();
    let message = message
        .split(" at line ")
        .next()
        .unwrap_or_default()
        .to_owned();
    Flaw {
        line: first_line + error.line().saturating_sub(1),
        cause: cause.unwrap_or(Cause::Json(message)),
    }
}

/// Finds the lines of slices of the text, which must be asked for in order.
struct Lines<'a> {
    text: &'a str,
    offset: usize,
    line: usize,
}

impl Lines<'_> {
    fn of(&mut self, slice: &RawValue) -> usize {
        let offset = slice
            .get()
            .as_ptr()
            .addr()
            .saturating_sub(self.text.as_ptr().addr());
        self.line += self
            .text
            .get(self.offset..offset)
            .map_or(0, |passed| passed.matches('\n').count());
        self.offset = offset;
        self.line
    }
}

#[derive(Default)]
struct Tally {
    values: usize,
    /// serde's errors carry only text.
    cause: Option<Cause>,
}

/// As `Value`'s own decoder, but with our limits, and refusing duplicate keys.
struct Strict<'a> {
    depth: usize,
    tally: &'a mut Tally,
}

impl Strict<'_> {
    fn child(&mut self) -> Strict<'_> {
        Strict {
            depth: self.depth + 1,
            tally: self.tally,
        }
    }

    fn refuse<T, E: de::Error>(self, cause: Cause) -> Result<T, E> {
        Err(E::custom(self.tally.cause.insert(cause)))
    }
}

impl<'de> DeserializeSeed<'de> for Strict<'_> {
    type Value = Value;

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        self.tally.values += 1;
        if self.tally.values > limits::VALUES {
            self.refuse(Cause::TooLarge)
        } else {
            deserializer.deserialize_any(self)
        }
    }
}

impl<'de> Visitor<'de> for Strict<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        Ok(scalar::whole_if_possible(value.into()))
    }

    fn visit_str<E>(self, value: &str) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut access: A) -> Result<Value, A::Error> {
        if self.depth >= limits::DEPTH {
            return self.refuse(Cause::TooDeep);
        }
        std::iter::from_fn(|| access.next_element_seed(self.child()).transpose()).collect()
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut access: A) -> Result<Value, A::Error> {
        if self.depth >= limits::DEPTH {
            return self.refuse(Cause::TooDeep);
        }
        self.tally.values += limits::MAP_WEIGHT - 1;
        let mut fields = Map::new();
        while let Some(key) = access.next_key::<String>()? {
            if fields.contains_key(&key) {
                return self.refuse(Cause::DuplicateKey(key));
            }
            fields.insert(key, access.next_value_seed(self.child())?);
        }
        Ok(fields.into())
    }
}
