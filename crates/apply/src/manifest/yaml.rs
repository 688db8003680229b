//! Builds JSON values from the YAML parser's events.
//!
//! serde would hide whether a scalar was quoted and how it was spelled, and what it means to
//! kubectl depends on both.

use super::{
    document::{Document, DocumentError, Documents},
    error::Cause,
    limits::{self, Size},
    scalar,
};
use serde_json::{Map, Value};
use serde_saphyr::granit_parser::{Event, Options, Parser, ScalarStyle, StrInput};
use std::collections::{HashMap, HashSet};

/// The parser's anchor ID for a node that has no anchor.
const NO_ANCHOR: usize = 0;

pub(super) fn documents(text: &str) -> Documents {
    let mut documents = Vec::new();
    if let Err(fatal) = Builder::new(text).read_all(&mut documents) {
        documents.push(Err(fatal));
    }
    documents
}

/// Its methods fail only if the rest of the file cannot be read. An error that affects just the
/// current document goes in `document_error`, and the reading goes on.
struct Builder<'a> {
    parser: Parser<'a, StrInput<'a>>,
    /// The line of the latest event.
    line: usize,
    /// How many values the file has had so far.
    values: usize,
    /// How much the file's anchors and aliases have copied so far.
    copied: Size,
    anchors: HashMap<usize, (Value, Size)>,
    item_lines: Vec<usize>,
    /// The first error in the current document.
    document_error: Option<DocumentError>,
}

impl<'a> Builder<'a> {
    fn new(text: &'a str) -> Self {
        let mut options = Options::default();
        options.set_emit_comments(false);
        Self {
            parser: Parser::new_from_str_with_options(text, options),
            line: 1,
            values: 0,
            copied: Size::default(),
            anchors: HashMap::new(),
            item_lines: Vec::new(),
            document_error: None,
        }
    }

    fn read_all(&mut self, documents: &mut Documents) -> Result<(), DocumentError> {
        loop {
            match self.next_event()? {
                Event::StreamEnd => return Ok(()),
                Event::DocumentStart(..) => {
                    let document = self.document()?;
                    documents.push(match self.document_error.take() {
                        Some(error) => Err(error),
                        None => Ok(document),
                    });
                }
                _ => {}
            }
        }
    }

    fn next_event(&mut self) -> Result<Event<'a>, DocumentError> {
        match self.parser.next() {
            None => Ok(Event::StreamEnd),
            Some(Ok((event, span))) => {
                self.line = span.start.line();
                Ok(event)
            }
            Some(Err(error)) => {
                // The parser looks ahead, so it may reach its own depth limit before we reach ours.
                let cause = if error.info().contains("recursion limit") {
                    Cause::TooDeep
                } else {
                    Cause::Yaml(error.info())
                };
                let line = error.marker().line();
                Err(DocumentError { line, cause })
            }
        }
    }

    /// An error on the current line that ends the file.
    fn fatal(&self, cause: Cause) -> DocumentError {
        let line = self.line;
        DocumentError { line, cause }
    }

    fn reject_document(&mut self, line: usize, cause: Cause) {
        self.document_error
            .get_or_insert(DocumentError { line, cause });
    }

    fn document(&mut self) -> Result<Document, DocumentError> {
        self.anchors.clear();
        self.values += limits::MAP_WEIGHT;
        let first = self.next_event()?;
        let line = self.line;
        let value = self.node(first, 0, false)?;
        // Read the document's end here, so that stray text after the value counts as an error of
        // this document and not of the next.
        self.next_event()?;
        Ok(Document {
            value,
            line,
            item_lines: std::mem::take(&mut self.item_lines),
        })
    }

    /// Reads the value that starts with `event`. `is_items` marks the document's top-level `items`.
    fn node(
        &mut self,
        event: Event<'a>,
        depth: usize,
        is_items: bool,
    ) -> Result<Value, DocumentError> {
        self.values += match event {
            Event::MappingStart(..) => limits::MAP_WEIGHT,
            _ => 1,
        };
        if self.values > limits::VALUES {
            return Err(self.fatal(Cause::TooLarge));
        }

        let (value, anchor) = match event {
            Event::SequenceStart(..) | Event::MappingStart(..) if depth >= limits::DEPTH => {
                return Err(self.fatal(Cause::TooDeep));
            }
            Event::SequenceStart(_, anchor, _) => (self.sequence(depth + 1, is_items)?, anchor),
            Event::MappingStart(_, anchor, _) => (self.mapping(depth + 1)?, anchor),
            Event::Scalar(text, style, anchor, tag) => {
                let result = scalar::resolve(&text, style, tag.as_deref());
                (self.or_reject(self.line, result), anchor)
            }
            Event::Alias(anchor) => return self.expand_alias(anchor, depth),
            _ => return Err(self.fatal(Cause::Yaml("expected a value".to_owned()))),
        };
        if anchor != NO_ANCHOR {
            let size = Size::of(&value);
            self.count_copy(size)?;
            self.anchors.insert(anchor, (value.clone(), size));
        }
        Ok(value)
    }

    /// On an error, rejects the document and returns a placeholder, so that the reading can go on.
    fn or_reject<T: Default>(&mut self, line: usize, result: Result<T, Cause>) -> T {
        result.unwrap_or_else(|cause| {
            self.reject_document(line, cause);
            T::default()
        })
    }

    fn sequence(&mut self, depth: usize, is_items: bool) -> Result<Value, DocumentError> {
        let mut items = Vec::new();
        loop {
            let event = self.next_event()?;
            if matches!(event, Event::SequenceEnd) {
                return Ok(items.into());
            }
            if is_items {
                self.item_lines.push(self.line);
            }
            items.push(scalar::integer_if_whole(self.node(event, depth, false)?));
        }
    }

    fn mapping(&mut self, depth: usize) -> Result<Value, DocumentError> {
        let mut fields = Map::new();
        // A key may override one that came from a merge, but not one that was written out.
        let mut written_keys = HashSet::new();
        loop {
            let event = self.next_event()?;
            if matches!(event, Event::MappingEnd) {
                return Ok(fields.into());
            }
            let line = self.line;
            let is_merge = is_merge_key(&event);
            let key = scalar::key(self.node(event, depth, false)?);
            let key = self.or_reject(line, key);

            let event = self.next_event()?;
            let value = self.node(event, depth, depth == 1 && key == "items")?;
            if is_merge {
                if let Err(cause) = merge(&mut fields, value) {
                    self.reject_document(line, cause);
                }
            } else if written_keys.insert(key.clone()) {
                fields.insert(key, scalar::integer_if_whole(value));
            } else {
                self.reject_document(line, Cause::DuplicateKey(key));
            }
        }
    }

    fn expand_alias(&mut self, anchor: usize, depth: usize) -> Result<Value, DocumentError> {
        let Some(&(_, size)) = self.anchors.get(&anchor) else {
            let message = "an alias must come after its anchor's value, in the same document";
            self.reject_document(self.line, Cause::NotJson(message));
            return Ok(Value::Null);
        };
        if depth + size.depth > limits::DEPTH {
            return Err(self.fatal(Cause::TooDeep));
        }
        self.count_copy(size)?;
        let copy = self.anchors.get(&anchor).map(|(value, _)| value.clone());
        Ok(copy.unwrap_or_default())
    }

    /// Counts a copy towards the limits. Call it before the copy is made, so that one which is too
    /// large takes no memory.
    fn count_copy(&mut self, size: Size) -> Result<(), DocumentError> {
        self.copied.add_child(size);
        self.values += size.values;
        if self.copied.values > limits::COPIED_VALUES || self.copied.bytes > limits::COPIED_BYTES {
            return Err(self.fatal(Cause::TooManyAliases));
        }
        Ok(())
    }
}

fn is_merge_key(event: &Event<'_>) -> bool {
    match event {
        Event::Scalar(text, style, _, None) => text == "<<" && *style == ScalarStyle::Plain,
        Event::Scalar(text, _, _, Some(tag)) => text == "<<" && tag.suffix() == "merge",
        _ => false,
    }
}

/// Applies a `<<` key. As in kubectl, it overrides the keys above it, and the first of several
/// sources wins.
fn merge(fields: &mut Map<String, Value>, sources: Value) -> Result<(), Cause> {
    let sources = match sources {
        Value::Array(sources) => sources,
        source => vec![source],
    };
    for source in sources.into_iter().rev() {
        let Value::Object(source) = source else {
            return Err(Cause::NotJson("<< merges only mappings"));
        };
        fields.extend(source);
    }
    Ok(())
}
