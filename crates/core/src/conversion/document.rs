//! JSON that is parsed only along the paths that a conversion asks for.

use super::{
    dotted::{last_segment, parent, segments},
    outline::Outline,
    scanner::{LIST, OBJECT, Scanner},
};
use serde_json::Value;
use std::{borrow::Cow, collections::BTreeMap, mem};

const ANNOTATIONS: &str = "metadata.annotations";

/// The API server refuses an object whose annotation keys and values add up to more than this.
pub(crate) const MAX_ANNOTATION_BYTES: usize = 256 * 1024;

type Fields<'a> = BTreeMap<Cow<'a, str>, Document<'a>>;

/// An object under conversion, or any part of one.
///
/// It starts as text or as a [`Value`], and is split into its parts when a path leads into it.
/// That is why even the methods that only read take `&mut self`.
#[derive(Clone, Debug)]
pub(crate) enum Document<'a> {
    /// Well-formed JSON text, with no space around it.
    Raw(&'a str),
    Parsed(Value),
    Object(Fields<'a>),
    List(Vec<Document<'a>>),
}

impl<'a> Document<'a> {
    pub(super) const NULL: Self = Self::Raw("null");

    /// Reads the next value. The objects and lists in `outline` are split up, and the rest stays
    /// text.
    pub(crate) fn read(scanner: &mut Scanner<'a>, outline: &Outline) -> Option<Self> {
        let start = *scanner;
        if let Some(fields) = read_fields(scanner, outline) {
            return Some(Self::Object(fields));
        }
        *scanner = start;
        if outline.items().is_some()
            && let Some(items) = read_items(scanner, outline)
        {
            return Some(Self::List(items));
        }
        *scanner = start;
        scanner.value().map(Self::Raw)
    }

    pub(crate) fn into_value(self) -> serde_json::Result<Value> {
        match self {
            Self::Raw(json) => serde_json::from_str(json),
            Self::Parsed(value) => Ok(value),
            Self::Object(fields) => fields
                .into_iter()
                .map(|(name, field)| Ok((name.into_owned(), field.into_value()?)))
                .collect(),
            Self::List(items) => items.into_iter().map(Self::into_value).collect(),
        }
    }

    /// A parsed copy. `None` if the text nests too deeply to be parsed, or has a reserved key.
    pub(super) fn to_value(&self) -> Option<Value> {
        self.clone().into_value().ok()
    }

    /// Appends the document to `output` as JSON text.
    pub(crate) fn write(&self, output: &mut Vec<u8>) -> serde_json::Result<()> {
        match self {
            Self::Raw(json) => output.extend_from_slice(json.as_bytes()),
            Self::Parsed(value) => serde_json::to_writer(output, value)?,
            Self::Object(fields) => {
                output.push(b'{');
                for (index, (name, field)) in fields.iter().enumerate() {
                    if index > 0 {
                        output.push(b',');
                    }
                    serde_json::to_writer(&mut *output, name)?;
                    output.push(b':');
                    field.write(output)?;
                }
                output.push(b'}');
            }
            Self::List(items) => {
                output.push(b'[');
                for (index, item) in items.iter().enumerate() {
                    if index > 0 {
                        output.push(b',');
                    }
                    item.write(output)?;
                }
                output.push(b']');
            }
        }
        Ok(())
    }

    pub(crate) fn to_json(&self) -> String {
        let mut output = Vec::new();
        match self.write(&mut output) {
            Ok(()) => String::from_utf8(output).unwrap_or_default(),
            Err(_) => String::new(),
        }
    }

    pub(super) fn is_null(&self) -> bool {
        matches!(self, Self::Raw("null") | Self::Parsed(Value::Null))
    }

    /// Whether it is null or `{}`.
    pub(super) fn is_empty(&mut self) -> bool {
        self.is_null() || self.fields().is_some_and(|fields| fields.is_empty())
    }

    /// The value, if it is a string.
    pub(crate) fn to_text(&self) -> Option<String> {
        match self {
            Self::Raw(json) => serde_json::from_str(json).ok(),
            Self::Parsed(value) => value.as_str().map(str::to_owned),
            Self::Object(_) | Self::List(_) => None,
        }
    }

    /// The fields, if it is an object.
    pub(crate) fn fields(&mut self) -> Option<&mut Fields<'a>> {
        match self {
            Self::Raw(json) => {
                let fields = read_fields(&mut Scanner::new(json), &Outline::default())?;
                *self = Self::Object(fields);
            }
            Self::Parsed(Value::Object(values)) => {
                let fields = mem::take(values)
                    .into_iter()
                    .map(|(name, value)| (name.into(), Self::Parsed(value)));
                *self = Self::Object(fields.collect());
            }
            Self::Parsed(_) | Self::Object(_) | Self::List(_) => {}
        }
        match self {
            Self::Object(fields) => Some(fields),
            Self::Raw(_) | Self::Parsed(_) | Self::List(_) => None,
        }
    }

    /// The items, if it is a list.
    pub(super) fn items(&mut self) -> Option<&mut Vec<Self>> {
        match self {
            Self::Raw(json) => {
                *self = Self::List(read_items(&mut Scanner::new(json), &Outline::default())?);
            }
            Self::Parsed(Value::Array(values)) => {
                *self = Self::List(mem::take(values).into_iter().map(Self::Parsed).collect());
            }
            Self::Parsed(_) | Self::Object(_) | Self::List(_) => {}
        }
        match self {
            Self::List(items) => Some(items),
            Self::Raw(_) | Self::Parsed(_) | Self::Object(_) => None,
        }
    }

    pub(crate) fn get(&mut self, path: &str) -> Option<&mut Self> {
        let mut document = self;
        for name in segments(path) {
            document = document.fields()?.get_mut(name)?;
        }
        Some(document)
    }

    /// Whether the field is present and not null.
    pub(super) fn has(&mut self, path: &str) -> bool {
        self.get(path).is_some_and(|field| !field.is_null())
    }

    /// Takes a field out. The empty path takes the document itself, and leaves a null.
    pub(crate) fn remove(&mut self, path: &str) -> Option<Self> {
        if path.is_empty() {
            return Some(mem::replace(self, Self::NULL));
        }
        self.get(parent(path))?.fields()?.remove(last_segment(path))
    }

    pub(super) fn remove_if_empty(&mut self, path: &str) {
        if self.get(path).is_some_and(Self::is_empty) {
            self.remove(path);
        }
    }

    /// Sets a field, and creates the objects above it. If a scalar or a list is in the way, it
    /// sets nothing and gives the value back.
    pub(crate) fn put(&mut self, path: &str, value: Self) -> Option<Self> {
        if path.is_empty() {
            *self = value;
            return None;
        }
        // A list item that an earlier step has taken whole is null.
        if self.is_null() {
            *self = Self::Object(Fields::new());
        }
        let Some(fields) = self.get_or_create_object(parent(path)) else {
            return Some(value);
        };
        fields.insert(last_segment(path).to_owned().into(), value);
        None
    }

    fn get_or_create_object(&mut self, path: &str) -> Option<&mut Fields<'a>> {
        let mut fields = self.fields()?;
        for name in segments(path) {
            let field = fields.entry(name.to_owned().into()).or_insert(Self::NULL);
            if field.is_null() {
                *field = Self::Object(Fields::new());
            }
            fields = field.fields()?;
        }
        Some(fields)
    }

    pub(super) fn annotation(&mut self, key: &str) -> Option<String> {
        self.get(ANNOTATIONS)?.fields()?.get(key)?.to_text()
    }

    pub(super) fn annotation_keys(&mut self) -> Vec<String> {
        let annotations = self.get(ANNOTATIONS).and_then(Self::fields);
        let keys = annotations
            .into_iter()
            .flat_map(|annotations| annotations.keys());
        keys.map(|key| key.to_string()).collect()
    }

    pub(super) fn remove_annotation(&mut self, key: &str) -> Option<String> {
        let removed = self.get(ANNOTATIONS)?.fields()?.remove(key)?;
        self.remove_if_empty(ANNOTATIONS);
        removed.to_text()
    }

    /// Sets an annotation, unless the API server would then refuse the object for the size of its
    /// annotations. Returns whether there was room.
    pub(super) fn set_annotation(&mut self, key: &str, value: &str) -> bool {
        let mut bytes = key.len() + value.len();
        if let Some(annotations) = self.get(ANNOTATIONS).and_then(Self::fields) {
            for (other_key, other_value) in annotations.iter() {
                if other_key != key {
                    bytes += other_key.len() + other_value.to_text().map_or(0, |text| text.len());
                }
            }
        }
        if bytes > MAX_ANNOTATION_BYTES {
            return false;
        }

        if let Some(annotations) = self.get_or_create_object(ANNOTATIONS) {
            annotations.insert(key.to_owned().into(), Self::Parsed(value.into()));
        }
        true
    }
}

/// Splits the next value into its fields, if it is an object.
fn read_fields<'a>(scanner: &mut Scanner<'a>, outline: &Outline) -> Option<Fields<'a>> {
    let mut fields = Fields::new();
    let mut has_more = scanner.enter(OBJECT)?;
    while has_more {
        let name = scanner.name()?;
        let field = match outline.get(&name) {
            Some(outline) => Document::read(scanner, outline)?,
            None => Document::Raw(scanner.value()?),
        };
        fields.insert(name, field);
        has_more = scanner.advance(OBJECT)?;
    }
    Some(fields)
}

/// Splits the next value into its items, if it is a list.
fn read_items<'a>(scanner: &mut Scanner<'a>, outline: &Outline) -> Option<Vec<Document<'a>>> {
    let mut items = Vec::new();
    let mut has_more = scanner.enter(LIST)?;
    while has_more {
        items.push(match outline.items() {
            Some(outline) => Document::read(scanner, outline)?,
            None => Document::Raw(scanner.value()?),
        });
        has_more = scanner.advance(LIST)?;
    }
    Some(items)
}
