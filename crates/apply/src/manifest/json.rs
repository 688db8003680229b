//! Reads a stream of JSON documents.

use super::{
    document::{Document, DocumentError, Documents},
    error::Cause,
    limits, scalar,
};
use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde_json::{Deserializer, Map, Value, value::RawValue};
use std::fmt;

pub(super) fn documents(text: &str) -> Documents {
    let mut documents = Vec::new();
    let mut state = FileState::default();
    let mut lines = LineCounter {
        text,
        offset: 0,
        line: 1,
    };
    for result in Deserializer::from_str(text).into_iter::<&RawValue>() {
        state.values += limits::MAP_WEIGHT;
        documents.push(match result {
            Ok(json) => read_document(json, &mut lines, &mut state),
            Err(error) => Err(document_error(&error, 1, None)),
        });
        if state.values > limits::VALUES {
            break;
        }
    }
    documents
}

fn read_document(
    json: &RawValue,
    lines: &mut LineCounter<'_>,
    state: &mut FileState,
) -> Result<Document, DocumentError> {
    #[derive(serde::Deserialize)]
    struct List<'a> {
        #[serde(borrow)]
        items: Vec<&'a RawValue>,
    }

    let line = lines.line_of(json);
    let value = Strict { depth: 0, state }
        .deserialize(&mut Deserializer::from_str(json.get()))
        .map_err(|error| document_error(&error, line, state.cause.take()))?;

    let mut item_lines = Vec::new();
    if let Ok(list) = serde_json::from_str::<List<'_>>(json.get()) {
        for item in list.items {
            item_lines.push(lines.line_of(item));
        }
    }
    Ok(Document {
        value,
        line,
        item_lines,
    })
}

/// `first_line` is the line of the file on which the text that serde_json read begins.
fn document_error(
    error: &serde_json::Error,
    first_line: usize,
    cause: Option<Cause>,
) -> DocumentError {
    // serde_json's message ends with a position that does not count from the start of the file.
    let mut message = error.to_string();
    if let Some(offset) = message.find(" at line ") {
        message.truncate(offset);
    }
    DocumentError {
        line: first_line + error.line().saturating_sub(1),
        cause: cause.unwrap_or(Cause::Json(message)),
    }
}

/// Finds the line numbers of slices of a text. They must be asked for in order.
struct LineCounter<'a> {
    text: &'a str,
    offset: usize,
    line: usize,
}

impl LineCounter<'_> {
    fn line_of(&mut self, slice: &RawValue) -> usize {
        let start_of_text = self.text.as_ptr().addr();
        let offset = slice.get().as_ptr().addr().saturating_sub(start_of_text);
        if let Some(passed) = self.text.get(self.offset..offset) {
            self.line += passed.matches('\n').count();
        }
        self.offset = offset;
        self.line
    }
}

#[derive(Default)]
struct FileState {
    /// How many values the file has had so far.
    values: usize,
    /// Why we refused the current document. It is kept here since serde's errors carry only text.
    cause: Option<Cause>,
}

/// Decodes a `Value` as serde_json does, but enforces our limits and refuses duplicate keys.
struct Strict<'a> {
    depth: usize,
    state: &'a mut FileState,
}

impl Strict<'_> {
    fn child(&mut self) -> Strict<'_> {
        Strict {
            depth: self.depth + 1,
            state: self.state,
        }
    }

    fn refuse<T, E: de::Error>(self, cause: Cause) -> Result<T, E> {
        Err(E::custom(self.state.cause.insert(cause)))
    }
}

impl<'de> DeserializeSeed<'de> for Strict<'_> {
    type Value = Value;

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        self.state.values += 1;
        if self.state.values > limits::VALUES {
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
        Ok(scalar::integer_if_whole(value.into()))
    }

    fn visit_str<E>(self, value: &str) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut access: A) -> Result<Value, A::Error> {
        if self.depth >= limits::DEPTH {
            return self.refuse(Cause::TooDeep);
        }
        let mut items = Vec::new();
        while let Some(item) = access.next_element_seed(self.child())? {
            items.push(item);
        }
        Ok(items.into())
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut access: A) -> Result<Value, A::Error> {
        if self.depth >= limits::DEPTH {
            return self.refuse(Cause::TooDeep);
        }
        // `deserialize` has already counted the map as one value.
        self.state.values += limits::MAP_WEIGHT - 1;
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
