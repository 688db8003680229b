//! Finds the parts of JSON text without decoding them.
//!
//! serde_json still checks every value. Its own `RawValue` would scan each twice, and refuse one with its reserved key.

use serde::{Deserialize, de::IgnoredAny};
use std::borrow::Cow;

/// A place in JSON text. Each step gives `None` if the text there is not what it reads.
#[derive(Clone, Copy)]
#[doc(hidden)]
pub struct Scanner<'a>(&'a str);

#[derive(Deserialize)]
struct Name<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'a> Scanner<'a> {
    pub(crate) fn new(json: &'a str) -> Self {
        Self(json)
    }

    /// At the value of the field that `path` leads to. The text after that is not checked.
    pub fn at(json: &'a str, path: &[&str]) -> Option<Self> {
        let mut scanner = Self::new(json);
        for wanted in path {
            scanner.pass('{')?;
            while scanner.name()? != *wanted {
                scanner.value()?;
                scanner.pass(',')?;
            }
        }
        Some(scanner)
    }

    /// What `read` makes of the field at `path`, and the pieces of a text with `null` in its place.
    pub fn cut<T>(
        json: &'a str,
        path: &[&str],
        read: impl FnOnce(&mut Self) -> Option<T>,
    ) -> Option<(T, [&'a str; 3])> {
        let mut scanner = Self::at(json, path)?;
        let before = &json[..json.len() - scanner.0.len()];
        Some((read(&mut scanner)?, [before, "null", scanner.0]))
    }

    /// The next value, decoded.
    pub fn decode<T: Deserialize<'a>>(&mut self) -> Option<T> {
        let mut values = serde_json::Deserializer::from_str(self.0).into_iter();
        let value = values.next()?.ok()?;
        self.0 = self.0.get(values.byte_offset()..)?;
        Some(value)
    }

    /// The text of the next value, however deep it nests.
    pub fn value(&mut self) -> Option<&'a str> {
        let from_here = self.0;
        self.decode::<IgnoredAny>()?;
        Some(from_here[..from_here.len() - self.0.len()].trim_ascii_start())
    }

    /// Goes through a list. `take` gets the text of each item.
    pub fn items(&mut self, mut take: impl FnMut(&'a str)) -> Option<()> {
        self.each_within(['[', ']'], |scanner| scanner.value().map(&mut take))
    }

    /// Goes through an object. `read` gets each field's name, and must pass its value.
    pub(crate) fn fields(
        &mut self,
        mut read: impl FnMut(Cow<'a, str>, &mut Self) -> Option<()>,
    ) -> Option<()> {
        self.each_within(['{', '}'], |scanner| read(scanner.name()?, scanner))
    }

    pub(crate) fn is_at_object(&self) -> bool {
        self.0.trim_ascii_start().starts_with('{')
    }

    fn each_within(
        &mut self,
        [open, close]: [char; 2],
        mut read: impl FnMut(&mut Self) -> Option<()>,
    ) -> Option<()> {
        self.pass(open)?;
        if self.pass(close).is_some() {
            return Some(());
        }
        read(self)?;
        while self.pass(',').is_some() {
            read(self)?;
        }
        self.pass(close)
    }

    fn name(&mut self) -> Option<Cow<'a, str>> {
        let Name(name) = self.decode()?;
        self.pass(':').and(Some(name))
    }

    fn pass(&mut self, punctuation: char) -> Option<()> {
        self.0 = self
            .0
            .trim_start_matches([' ', '\t', '\n', '\r'])
            .strip_prefix(punctuation)?;
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::{Value, json};

    #[test]
    fn a_field_is_cut_only_at_its_own_place() {
        let cut = |json| {
            Scanner::cut(json, &["a", "b"], Scanner::value)
                .map(|(it, rest)| format!("{it} from {}", rest.concat()))
        };
        for (json, expected) in [
            (
                r#"{"b":1,"a":{"c":{"b":2},"b":3},"d":4}"#,
                Some(r#"3 from {"b":1,"a":{"c":{"b":2},"b":null},"d":4}"#),
            ),
            (
                r#" { "\u0061" : { "b" : "é\"}" } } "#,
                Some(r#""é\"}" from  { "\u0061" : { "b" :null } } "#),
            ),
            (r#"{"a":{},"b":1}"#, None),
            (r#"{"a":[{"b":1}]}"#, None),
            (r#"{"a":{"b":[1,}}"#, None),
            (r#"{"c":nul,"a":{"b":1}}"#, None),
        ] {
            assert_eq!(cut(json).as_deref(), expected, "{json}");
        }
    }

    fn rebuild(scanner: &mut Scanner<'_>) -> Option<Value> {
        let parse = |text| serde_json::from_str::<Value>(text).ok();
        let mut fields = serde_json::Map::new();
        match scanner.0.trim_ascii_start().chars().next()? {
            '{' => scanner.fields(|name, below| {
                rebuild(below).map(|it| drop(fields.insert(name.into(), it)))
            })?,
            '[' => {
                let mut items = Vec::new();
                scanner.items(|item| items.push(parse(item)))?;
                return items.into_iter().collect();
            }
            _ => return parse(scanner.value()?),
        }
        Some(fields.into())
    }

    #[test]
    fn it_reads_damaged_text_as_serde_json_does() {
        let sound =
            json!({"a": [1, -2.5, "x\"é", [], {"b": null}], "c": {"d": {}, "e\n": true}, "f": 7})
                .to_string();
        let mut random = fastrand::Rng::with_seed(1);
        let marks = Vec::from_iter("{}[],:\"\\ \n\x0c1é".chars());
        let mut accepted = 0;
        for _ in 0..20_000 {
            let mut letters = Vec::from_iter(sound.chars());
            for _ in 0..random.usize(1..3) {
                let place = random.usize(..letters.len());
                letters.splice(
                    place..place + random.usize(..2),
                    random.choose_multiple(marks.clone(), 1),
                );
                letters
                    .extract_if(place..=place, |_| random.u8(..4) == 0)
                    .for_each(drop);
            }
            let text = String::from_iter(letters);
            let mut scanner = Scanner::new(&text);
            let read =
                rebuild(&mut scanner).filter(|_| scanner.0.trim_matches([' ', '\n']).is_empty());
            assert_eq!(read, serde_json::from_str::<Value>(&text).ok(), "{text}");
            accepted += usize::from(read.is_some());
        }
        assert!(accepted > 1000, "only {accepted} were well formed");
    }
}
