//! Builds JSON values from the YAML parser's events.
//!
//! serde would hide whether a scalar was quoted and how it was spelled, and kubectl's reading depends on both.

use super::{
    Cause,
    document::{Document, Documents, Flaw},
    limits, scalar,
};
use serde_json::{Map, Value};
use serde_saphyr::granit_parser::{Event, Options, Parser, ScalarStyle, StrInput};
use std::collections::{HashMap, HashSet};

pub(super) fn documents(text: &str) -> Documents {
    let mut options = Options::default();
    options.set_emit_comments(false);
    let mut builder = Builder {
        parser: Parser::new_from_str_with_options(text, options),
        line: 1,
        values: 0,
        copied: Size::default(),
        anchors: HashMap::new(),
        item_lines: Vec::new(),
        flaw: None,
    };
    let mut documents = Vec::new();
    loop {
        match builder.next() {
            Ok(Event::StreamEnd) => return documents,
            Ok(Event::DocumentStart(..)) => match builder.document() {
                Ok(document) => documents.push(builder.flaw.take().map_or(Ok(document), Err)),
                Err(flaw) => break documents.push(Err(flaw)),
            },
            Ok(_) => {}
            Err(flaw) => break documents.push(Err(flaw)),
        }
    }
    documents
}

/// Its methods fail only if the rest of the file cannot be read.
struct Builder<'a> {
    parser: Parser<'a, StrInput<'a>>,
    /// Of the latest event.
    line: usize,
    values: usize,
    copied: Size,
    anchors: HashMap<usize, (Value, Size)>,
    item_lines: Vec<usize>,
    /// The first that spoils this document alone.
    flaw: Option<Flaw>,
}

impl<'a> Builder<'a> {
    fn next(&mut self) -> Result<Event<'a>, Flaw> {
        let Some(next) = self.parser.next() else {
            return Ok(Event::StreamEnd);
        };
        let (event, span) = next.map_err(|error| {
            // The parser looks ahead, so its own depth limit can come before ours.
            let is_too_deep = error.info().contains("recursion limit");
            Flaw {
                line: error.marker().line(),
                cause: if is_too_deep {
                    Cause::TooDeep
                } else {
                    Cause::Yaml(error.info())
                },
            }
        })?;
        self.line = span.start.line();
        Ok(event)
    }

    fn here(&self, cause: Cause) -> Flaw {
        Flaw {
            line: self.line,
            cause,
        }
    }

    fn spoil(&mut self, line: usize, cause: Cause) {
        self.flaw.get_or_insert(Flaw { line, cause });
    }

    fn document(&mut self) -> Result<Document, Flaw> {
        self.anchors.clear();
        self.values += limits::MAP_WEIGHT;
        let first = self.next()?;
        let line = self.line;
        let value = self.node(first, 0, false)?;
        // Stray text after the value is this document's error, not the next one's.
        self.next()?;
        Ok(Document {
            value,
            line,
            item_lines: std::mem::take(&mut self.item_lines),
        })
    }

    fn node(&mut self, event: Event<'a>, depth: usize, is_items: bool) -> Result<Value, Flaw> {
        self.values += if matches!(event, Event::MappingStart(..)) {
            limits::MAP_WEIGHT
        } else {
            1
        };
        let (value, anchor) = match event {
            _ if self.values > limits::VALUES => return Err(self.here(Cause::TooLarge)),
            Event::SequenceStart(..) | Event::MappingStart(..) if depth >= limits::DEPTH => {
                return Err(self.here(Cause::TooDeep));
            }
            Event::SequenceStart(_, anchor, _) => (self.sequence(depth + 1, is_items)?, anchor),
            Event::MappingStart(_, anchor, _) => (self.mapping(depth + 1)?, anchor),
            Event::Scalar(text, style, anchor, tag) => {
                let value = scalar::resolve(&text, style, tag.as_deref());
                (
                    value
                        .map_err(|cause| self.spoil(self.line, cause))
                        .unwrap_or_default(),
                    anchor,
                )
            }
            Event::Alias(anchor) => return self.expand(anchor, depth),
            _ => return Err(self.here(Cause::Yaml("expected a value".to_owned()))),
        };
        if anchor != 0 {
            let size = Size::of(&value);
            self.charge(size)?;
            self.anchors.insert(anchor, (value.clone(), size));
        }
        Ok(value)
    }

    fn sequence(&mut self, depth: usize, is_items: bool) -> Result<Value, Flaw> {
        let mut items = Vec::new();
        loop {
            let event = self.next()?;
            if matches!(event, Event::SequenceEnd) {
                return Ok(items.into());
            }
            self.item_lines.extend(is_items.then_some(self.line));
            items.push(scalar::whole_if_possible(self.node(event, depth, false)?));
        }
    }

    fn mapping(&mut self, depth: usize) -> Result<Value, Flaw> {
        let mut fields = Map::new();
        let mut written = HashSet::new();
        loop {
            let event = self.next()?;
            let line = self.line;
            let is_merge = match &event {
                Event::MappingEnd => return Ok(fields.into()),
                Event::Scalar(text, style, _, None) => text == "<<" && *style == ScalarStyle::Plain,
                Event::Scalar(text, _, _, Some(tag)) => text == "<<" && tag.suffix() == "merge",
                _ => false,
            };
            let key = scalar::key(self.node(event, depth, false)?);
            let key = key
                .map_err(|cause| self.spoil(line, cause))
                .unwrap_or_default();
            let event = self.next()?;
            let value = self.node(event, depth, depth == 1 && key == "items")?;
            if is_merge {
                merge(&mut fields, value).unwrap_or_else(|cause| self.spoil(line, cause));
            } else if written.insert(key.clone()) {
                fields.insert(key, scalar::whole_if_possible(value));
            } else {
                self.spoil(line, Cause::DuplicateKey(key));
            }
        }
    }

    fn expand(&mut self, anchor: usize, depth: usize) -> Result<Value, Flaw> {
        let Some(&(_, size)) = self.anchors.get(&anchor) else {
            self.spoil(
                self.line,
                Cause::NotJson("an alias must come after its anchor's value, in the same document"),
            );
            return Ok(Value::Null);
        };
        if depth + size.depth > limits::DEPTH {
            return Err(self.here(Cause::TooDeep));
        }
        self.charge(size)?;
        Ok(self
            .anchors
            .get(&anchor)
            .map(|(value, _)| value.clone())
            .unwrap_or_default())
    }

    /// Comes before the copy is made.
    fn charge(&mut self, size: Size) -> Result<(), Flaw> {
        self.copied = self.copied.with_child(size);
        self.values += size.values;
        let fits = self.copied.values <= limits::COPIED_VALUES
            && self.copied.bytes <= limits::COPIED_BYTES;
        if fits {
            Ok(())
        } else {
            Err(self.here(Cause::TooManyAliases))
        }
    }
}

/// As in kubectl, a merge overrides the keys above it, and the first of several sources wins.
fn merge(fields: &mut Map<String, Value>, sources: Value) -> Result<(), Cause> {
    let sources = if let Value::Array(sources) = sources {
        sources
    } else {
        vec![sources]
    };
    for source in sources.into_iter().rev() {
        let Value::Object(source) = source else {
            return Err(Cause::NotJson("<< merges only mappings"));
        };
        fields.extend(source);
    }
    Ok(())
}

#[derive(Clone, Copy, Default)]
struct Size {
    values: usize,
    bytes: usize,
    depth: usize,
}

impl Size {
    fn of(value: &Value) -> Self {
        let container = |values, bytes| Self {
            values,
            bytes,
            depth: 1,
        };
        match value {
            Value::Array(items) => items
                .iter()
                .map(Self::of)
                .fold(container(1, 0), Self::with_child),
            Value::Object(fields) => {
                let empty = container(limits::MAP_WEIGHT, fields.keys().map(String::len).sum());
                fields.values().map(Self::of).fold(empty, Self::with_child)
            }
            _ => Self {
                values: 1,
                bytes: value.as_str().map_or(0, str::len),
                depth: 0,
            },
        }
    }

    fn with_child(self, child: Self) -> Self {
        let depth = self.depth.max(child.depth + 1);
        Self {
            values: self.values + child.values,
            bytes: self.bytes + child.bytes,
            depth,
        }
    }
}
