//! JSON that is parsed only along the paths that are asked for.

use serde::Serialize;
use serde_json::{
    Value,
    value::{RawValue, to_raw_value},
};
use std::{borrow::Cow, collections::BTreeMap};

const ANNOTATIONS: &str = "metadata.annotations";

/// The API server refuses an object whose annotation keys and values add up to more.
pub(crate) const MAX_ANNOTATION_BYTES: usize = 256 * 1024;

type Fields<'a> = BTreeMap<String, Document<'a>>;

#[derive(Debug, Serialize)]
#[serde(untagged)]
pub(crate) enum Document<'a> {
    Unread(Cow<'a, RawValue>),
    Parsed(Value),
    Object(Fields<'a>),
}

impl<'a> Document<'a> {
    pub(crate) fn new(json: &'a RawValue) -> Self {
        Self::Unread(Cow::Borrowed(json))
    }

    pub(crate) fn from_value(value: &(impl Serialize + ?Sized)) -> Self {
        Self::Unread(Cow::Owned(to_raw_value(value).unwrap_or_default()))
    }

    pub(crate) fn into_value(self) -> serde_json::Result<Value> {
        match self {
            Self::Unread(json) => serde_json::from_str(json.get()),
            Self::Parsed(value) => Ok(value),
            Self::Object(fields) => fields.into_iter().map(|(name, field)| Ok((name, field.into_value()?))).collect(),
        }
    }

    pub(crate) fn to_json(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }

    pub(crate) fn is_null(&self) -> bool {
        matches!(self, Self::Unread(json) if json.get() == "null") || matches!(self, Self::Parsed(Value::Null))
    }

    /// Whether it is null or `{}`.
    pub(crate) fn is_hollow(&mut self) -> bool {
        self.is_null() || self.fields().is_some_and(|fields| fields.is_empty())
    }

    pub(crate) fn fields(&mut self) -> Option<&mut Fields<'a>> {
        if let Self::Unread(Cow::Borrowed(json)) = *self {
            let fields: BTreeMap<String, &RawValue> = serde_json::from_str(json.get()).ok()?;
            *self = Self::Object(fields.into_iter().map(|(name, json)| (name, Self::new(json))).collect());
        } else if let Self::Parsed(Value::Object(fields)) = self {
            *self =
                Self::Object(std::mem::take(fields).into_iter().map(|(name, it)| (name, Self::Parsed(it))).collect());
        }
        match self {
            Self::Object(fields) => Some(fields),
            Self::Unread(_) | Self::Parsed(_) => None,
        }
    }

    pub(crate) fn get(&mut self, path: &str) -> Option<&mut Self> {
        segments(path).try_fold(self, |document, name| document.fields()?.get_mut(name))
    }

    /// Whether the field is present and not null.
    pub(crate) fn has(&mut self, path: &str) -> bool {
        self.get(path).is_some_and(|field| !field.is_null())
    }

    pub(crate) fn take(&mut self, path: &str) -> Option<Self> {
        self.get(parent(path))?.fields()?.remove(last_segment(path))
    }

    /// Whether [`put`](Self::put) can reach the path: nothing on the way is a scalar or a list.
    pub(crate) fn can_put(&mut self, path: &str) -> bool {
        ancestors(path).all(|above| self.get(above).is_none_or(|field| field.is_null() || field.fields().is_some()))
    }

    pub(crate) fn put(&mut self, path: &str, value: Self) {
        if let Some(fields) = self.make_object(parent(path)) {
            fields.insert(last_segment(path).to_owned(), value);
        }
    }

    fn make_object(&mut self, path: &str) -> Option<&mut Fields<'a>> {
        segments(path).try_fold(self.fields()?, |fields, name| {
            let field = fields.entry(name.to_owned()).or_insert_with(|| Self::Object(Fields::new()));
            if field.is_null() {
                *field = Self::Object(Fields::new());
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
        self.put(path, Self::from_value(text));
    }

    fn as_text(&self) -> Option<String> {
        match self {
            Self::Unread(json) => serde_json::from_str(json.get()).ok(),
            Self::Parsed(value) => value.as_str().map(str::to_owned),
            Self::Object(_) => None,
        }
    }

    pub(crate) fn annotation(&mut self, key: &str) -> Option<String> {
        self.get(ANNOTATIONS)?.fields()?.get(key)?.as_text()
    }

    pub(crate) fn take_annotation(&mut self, key: &str) -> Option<String> {
        let taken = self.get(ANNOTATIONS)?.fields()?.remove(key)?;
        self.remove_if_hollow(ANNOTATIONS);
        taken.as_text()
    }

    /// Returns false, and sets nothing, if the API server would then refuse the object for its size.
    pub(crate) fn set_annotation(&mut self, key: &str, value: &str) -> bool {
        let others =
            self.get(ANNOTATIONS).and_then(Self::fields).into_iter().flatten().filter(|(name, _)| *name != key);
        let used: usize = others.map(|(name, value)| name.len() + value.as_text().map_or(0, |text| text.len())).sum();
        let fits = used + key.len() + value.len() <= MAX_ANNOTATION_BYTES;
        if fits && let Some(annotations) = self.make_object(ANNOTATIONS) {
            annotations.insert(key.to_owned(), Self::from_value(value));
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
