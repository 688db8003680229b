//! Finds the parts of JSON text without decoding them, for the conversion of large lists.
//!
//! The scanner reads only brackets, commas and colons itself, and leaves every name and value to
//! serde_json. serde_json's own `RawValue` does not serve here, for two reasons. It scans each
//! value twice, at every level that is split up. And it refuses a value that contains
//! [`RAW_VALUE_KEY`](crate::RAW_VALUE_KEY), so one odd status would fail every list of its kind.

use serde::de::{Deserialize, IgnoredAny};
use std::borrow::Cow;

/// The punctuation around a list or an object.
#[derive(Clone, Copy)]
pub(crate) struct Brackets {
    open: char,
    close: char,
}

pub(crate) const LIST: Brackets = Brackets {
    open: '[',
    close: ']',
};

pub(super) const OBJECT: Brackets = Brackets {
    open: '{',
    close: '}',
};

/// A position in JSON text. Each method returns `None` if the text there is not what it expects.
#[derive(Clone, Copy)]
pub(crate) struct Scanner<'a> {
    rest: &'a str,
}

impl<'a> Scanner<'a> {
    pub(super) fn new(json: &'a str) -> Self {
        Self { rest: json }
    }

    /// A scanner at the value of the field that `path` leads to.
    pub(crate) fn at(json: &'a str, path: &[&str]) -> Option<Self> {
        let mut scanner = Self::new(json);
        for wanted in path {
            scanner.skip(OBJECT.open)?;
            while scanner.name()? != *wanted {
                scanner.value()?;
                scanner.skip(',')?;
            }
        }
        Some(scanner)
    }

    /// Steps into a list or an object. Returns whether it has a first member.
    pub(crate) fn enter(&mut self, brackets: Brackets) -> Option<bool> {
        self.skip(brackets.open)?;
        Some(self.skip(brackets.close).is_none())
    }

    /// Steps over what follows a member of a list or an object. Returns whether there is another.
    pub(crate) fn advance(&mut self, brackets: Brackets) -> Option<bool> {
        if self.skip(',').is_some() {
            return Some(true);
        }
        self.skip(brackets.close)?;
        Some(false)
    }

    /// Reads a field's name, and the colon after it.
    pub(super) fn name(&mut self) -> Option<Cow<'a, str>> {
        // Only a name without escapes can be borrowed.
        let name = match self.decode() {
            Some(name) => Cow::Borrowed(name),
            None => Cow::Owned(self.decode()?),
        };
        self.skip(':')?;
        Some(name)
    }

    /// Steps over the next value, however deeply it nests, and returns its text.
    pub(super) fn value(&mut self) -> Option<&'a str> {
        let start = self.rest;
        self.decode::<IgnoredAny>()?;
        let length = start.len() - self.rest.len();
        Some(start[..length].trim_ascii_start())
    }

    fn decode<T: Deserialize<'a>>(&mut self) -> Option<T> {
        let mut values = serde_json::Deserializer::from_str(self.rest).into_iter();
        let value = values.next()?.ok()?;
        self.rest = self.rest.get(values.byte_offset()..)?;
        Some(value)
    }

    fn skip(&mut self, punctuation: char) -> Option<()> {
        let trimmed = self.rest.trim_start_matches([' ', '\t', '\n', '\r']);
        self.rest = trimmed.strip_prefix(punctuation)?;
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::{Map, Value, json};

    #[test]
    fn a_field_is_found_only_at_its_own_path() {
        for (json, expected) in [
            (r#"{"b":1,"a":{"c":{"b":2},"b":3},"d":4}"#, Some("3")),
            (r#" { "\u0061" : { "b" : "é\"}" } } "#, Some(r#""é\"}""#)),
            (r#"{"a":{},"b":1}"#, None),
            (r#"{"a":[{"b":1}]}"#, None),
            (r#"{"a":{"b":[1,}}"#, None),
            (r#"{"c":nul,"a":{"b":1}}"#, None),
        ] {
            let found = Scanner::at(json, &["a", "b"]).and_then(|mut scanner| scanner.value());
            assert_eq!(found, expected, "{json}");
        }
    }

    /// Parses the next value with the scanner, leaving only scalars to serde_json.
    fn parse(scanner: &mut Scanner<'_>) -> Option<Value> {
        if let Some(mut has_more) = scanner.enter(OBJECT) {
            let mut fields = Map::new();
            while has_more {
                fields.insert(scanner.name()?.into_owned(), parse(scanner)?);
                has_more = scanner.advance(OBJECT)?;
            }
            return Some(fields.into());
        }
        if let Some(mut has_more) = scanner.enter(LIST) {
            let mut items = Vec::new();
            while has_more {
                items.push(parse(scanner)?);
                has_more = scanner.advance(LIST)?;
            }
            return Some(items.into());
        }
        serde_json::from_str(scanner.value()?).ok()
    }

    /// Inserts, replaces or removes one or two characters.
    fn damage(text: &str, random: &mut fastrand::Rng) -> String {
        let marks: Vec<char> = "{}[],:\"\\ \n\x0c1é".chars().collect();
        let mut characters: Vec<char> = text.chars().collect();
        for _ in 0..random.usize(1..3) {
            let position = random.usize(..characters.len());
            let mark = marks[random.usize(..marks.len())];
            match random.u8(..3) {
                0 => characters.insert(position, mark),
                1 => characters[position] = mark,
                _ => {
                    characters.remove(position);
                }
            }
        }
        characters.into_iter().collect()
    }

    #[test]
    fn it_reads_damaged_text_as_serde_json_does() {
        let sound = json!({
            "a": [1, -2.5, "x\"é", [], {"b": null}],
            "c": {"d": {}, "e\n": true},
            "f": 7,
        });
        let sound = sound.to_string();
        let mut random = fastrand::Rng::with_seed(1);
        let mut accepted = 0;
        for _ in 0..20_000 {
            let text = damage(&sound, &mut random);
            let mut scanner = Scanner::new(&text);
            let value = parse(&mut scanner);
            let is_at_end = scanner.rest.trim_matches([' ', '\n']).is_empty();
            let value = value.filter(|_| is_at_end);

            assert_eq!(value, serde_json::from_str::<Value>(&text).ok(), "{text}");
            accepted += usize::from(value.is_some());
        }
        assert!(accepted > 1000, "only {accepted} were well formed");
    }
}
