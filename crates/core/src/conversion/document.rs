//! JSON that is parsed only along the paths that are asked for.

use super::{Fields, Outline};
use crate::Scanner;
use serde_json::Value;
use std::borrow::Cow;

const ANNOTATIONS: &str = "metadata.annotations";

/// The API server refuses an object whose annotation keys and values add up to more.
pub(crate) const MAX_ANNOTATION_BYTES: usize = 256 * 1024;

#[derive(Clone, Debug)]
pub(crate) enum Document<'a> {
    /// Well-formed, with no space around it.
    Unread(&'a str),
    Parsed(Cow<'a, Value>),
    Object(Fields<'a>),
}

impl From<Value> for Document<'_> {
    fn from(value: Value) -> Self {
        Self::Parsed(Cow::Owned(value))
    }
}

impl<'a> From<&'a Value> for Document<'a> {
    fn from(value: &'a Value) -> Self {
        Self::Parsed(Cow::Borrowed(value))
    }
}

impl<'a> Document<'a> {
    pub(crate) fn into_value(self) -> serde_json::Result<Value> {
        match self {
            Self::Unread(json) => serde_json::from_str(json),
            Self::Parsed(value) => Ok(value.into_owned()),
            Self::Object(Fields(fields)) => fields
                .into_iter()
                .map(|(name, field)| Ok((name.into_owned(), field.into_value()?)))
                .collect(),
        }
    }

    pub(crate) fn write(&self, text: &mut Vec<u8>) -> serde_json::Result<()> {
        match self {
            Self::Unread(json) => text.extend(json.as_bytes()),
            Self::Parsed(value) => serde_json::to_writer(text, value)?,
            Self::Object(Fields(fields)) => {
                text.push(b'{');
                for (index, (name, field)) in fields.iter().enumerate() {
                    text.extend((index > 0).then_some(b','));
                    serde_json::to_writer(&mut *text, name)?;
                    text.push(b':');
                    field.write(text)?;
                }
                text.push(b'}');
            }
        }
        Ok(())
    }

    pub(crate) fn to_json(&self) -> String {
        let mut text = Vec::new();
        self.write(&mut text)
            .ok()
            .and(String::from_utf8(text).ok())
            .unwrap_or_default()
    }

    pub(crate) fn is_null(&self) -> bool {
        matches!(
            self,
            Self::Unread("null")
                | Self::Parsed(Cow::Owned(Value::Null) | Cow::Borrowed(Value::Null))
        )
    }

    /// Whether it is null or `{}`.
    pub(crate) fn is_hollow(&mut self) -> bool {
        self.is_null() || self.fields().is_some_and(|fields| fields.0.is_empty())
    }

    pub(crate) fn fields(&mut self) -> Option<&mut Fields<'a>> {
        if let Self::Unread(json) = *self {
            *self = Outline::default().open_object(&mut Scanner::new(json))?;
        } else if let Self::Parsed(Cow::Borrowed(Value::Object(fields))) = *self {
            *self = Self::Object(Fields(
                fields
                    .iter()
                    .map(|(name, it)| (name.into(), it.into()))
                    .collect(),
            ));
        } else if let Self::Parsed(Cow::Owned(Value::Object(fields))) = self {
            let fields = std::mem::take(fields).into_iter();
            *self = Self::Object(Fields(
                fields
                    .map(|(name, field)| (name.into(), field.into()))
                    .collect(),
            ));
        }
        match self {
            Self::Object(fields) => Some(fields),
            Self::Unread(_) | Self::Parsed(_) => None,
        }
    }

    fn field(&mut self, name: &str) -> Option<&mut Self> {
        self.fields()?.get(name)
    }

    pub(crate) fn get(&mut self, path: &str) -> Option<&mut Self> {
        segments(path).try_fold(self, Self::field)
    }

    /// Whether the field is present and not null.
    pub(crate) fn has(&mut self, path: &str) -> bool {
        self.get(path).is_some_and(|field| !field.is_null())
    }

    pub(crate) fn take(&mut self, path: &str) -> Option<Self> {
        self.get(parent(path))?.fields()?.remove(last_segment(path))
    }

    /// Gives the value back if a scalar or a list is in the way.
    pub(crate) fn put(&mut self, path: &str, value: Self) -> Option<Self> {
        let Some(fields) = self.make_object(parent(path)) else {
            return Some(value);
        };
        *fields.entry(last_segment(path)) = value;
        None
    }

    fn make_object(&mut self, path: &str) -> Option<&mut Fields<'a>> {
        segments(path).try_fold(self.fields()?, |fields, name| {
            let field = fields.entry(name);
            if field.is_null() {
                *field = Self::Object(Fields::default());
            }
            field.fields()
        })
    }

    pub(crate) fn remove_if_hollow(&mut self, path: &str) {
        if self.get(path).is_some_and(Self::is_hollow) {
            self.take(path);
        }
    }

    pub(crate) fn text(&mut self, path: &str) -> Option<String> {
        self.get(path)?.as_text()
    }

    pub(crate) fn set_text(&mut self, path: &str, text: &str) {
        self.put(path, Value::from(text).into());
    }

    fn as_text(&self) -> Option<String> {
        match self {
            Self::Unread(json) => serde_json::from_str(json).ok(),
            Self::Parsed(value) => value.as_str().map(str::to_owned),
            Self::Object(_) => None,
        }
    }

    pub(crate) fn annotation(&mut self, key: &str) -> Option<String> {
        self.get(ANNOTATIONS)?.field(key)?.as_text()
    }

    pub(crate) fn take_annotation(&mut self, key: &str) -> Option<String> {
        let taken = self.get(ANNOTATIONS)?.fields()?.remove(key)?;
        self.remove_if_hollow(ANNOTATIONS);
        taken.as_text()
    }

    /// Returns false, and sets nothing, if the API server would then refuse the object for its size.
    pub(crate) fn set_annotation(&mut self, key: &str, value: &str) -> bool {
        let annotations = self
            .get(ANNOTATIONS)
            .and_then(Self::fields)
            .into_iter()
            .flat_map(|fields| &fields.0);
        let others = annotations.filter(|(name, _)| name != key);
        let used: usize = others
            .map(|(name, value)| name.len() + value.as_text().map_or(0, |text| text.len()))
            .sum();
        let fits = used + key.len() + value.len() <= MAX_ANNOTATION_BYTES;
        if fits && let Some(annotations) = self.make_object(ANNOTATIONS) {
            *annotations.entry(key) = Value::from(value).into();
        }
        fits
    }
}

/// On such short text, searching for a set of characters is several times as fast as for one.
fn segments(path: &str) -> impl Iterator<Item = &str> {
    path.split_terminator(['.'])
}

pub(super) fn last_segment(path: &str) -> &str {
    path.rsplit_once(['.']).map_or(path, |(_, name)| name)
}

pub(super) fn parent(path: &str) -> &str {
    path.rsplit_once(['.']).map_or("", |(parent, _)| parent)
}

/// The paths above this one, nearest first, without the root.
pub(super) fn ancestors(path: &str) -> impl Iterator<Item = &str> {
    path.rmatch_indices(['.']).map(|(dot, _)| &path[..dot])
}
