//! A field that the old version accepts under two names.

use super::{Document, document::last_segment};
use crate::{Fault, Path};
use serde_json::Value;

#[derive(Clone, Debug)]
pub(crate) struct Spelling {
    pub(crate) usual: String,
    pub(crate) other: String,
    new: String,
    pub(crate) annotation: String,
}

impl Spelling {
    pub(super) fn new(usual: &str, other: &str, new: &str, annotation: &str) -> Self {
        Self {
            usual: usual.into(),
            other: other.into(),
            new: new.into(),
            annotation: annotation.into(),
        }
    }

    fn is_other(&self, annotation: Option<&str>) -> bool {
        annotation == Some(last_segment(&self.other))
    }

    /// Returns whether there was room for the annotation.
    pub(super) fn to_new(&self, document: &mut Document<'_>) -> bool {
        let mut take = |path| document.take(path).filter(|field| !field.is_null());
        let mut usual = take(&self.usual);
        let mut other = take(&self.other);
        let use_other = match (&mut usual, &mut other) {
            // The annotation stays, so that a fragment without the field still remembers its spelling.
            (None, None) => return true,
            (Some(usual), Some(other)) => match (usual.is_hollow(), other.is_hollow()) {
                (true, false) => true,
                (false, true) => false,
                // Server-side apply shows both while a client switches. The one not on record is the edit.
                _ => !self.is_other(document.annotation(&self.annotation).as_deref()),
            },
            (_, other) => other.is_some(),
        };
        if let Some(field) = if use_other { other } else { usual } {
            document.put(&self.new, field);
        }
        if use_other {
            return document.set_annotation(&self.annotation, last_segment(&self.other));
        }
        document.take_annotation(&self.annotation);
        true
    }

    pub(super) fn to_old(&self, document: &mut Document<'_>) {
        if let Some(field) = document.take(&self.new) {
            let is_other = self.is_other(document.annotation(&self.annotation).as_deref());
            document.put(if is_other { &self.other } else { &self.usual }, field);
        }
    }

    /// Translates a path of the new version to the name that an object of the old version uses.
    pub(super) fn old_path(&self, path: Path, object: &Value) -> Path {
        let is_on_record =
            self.is_other(object["metadata"]["annotations"][&self.annotation].as_str());
        let is_other = field(object, &self.other).is_some()
            || (is_on_record && field(object, &self.usual).is_none());
        let spelled = if is_other { &self.other } else { &self.usual };
        path.below(&self.new)
            .map(|rest| Path::new(format!("{spelled}{rest}")))
            .unwrap_or(path)
    }

    /// Removes one of two spellings, where it is clear which one the client means.
    pub(crate) fn settle(&self, object: &mut Value, stored: Option<&Value>) {
        let (Some(usual), Some(other)) = (field(object, &self.usual), field(object, &self.other))
        else {
            return;
        };
        let untouched = |path: &str, value: &Value| {
            stored.and_then(|stored| field(stored, path)) == Some(value)
        };
        let is_empty = |value: &Value| {
            value
                .as_object()
                .is_some_and(|fields| fields.values().all(Value::is_null))
        };
        let surplus = if is_empty(usual) != is_empty(other) {
            if is_empty(usual) {
                &self.usual
            } else {
                &self.other
            }
        } else if untouched(&self.usual, usual) {
            &self.usual
        } else if untouched(&self.other, other) || usual == other {
            &self.other
        } else {
            return;
        };
        let (parent, name) = surplus.rsplit_once('.').unwrap_or(("", surplus));
        let parent = parent
            .split_terminator('.')
            .try_fold(object, |value, name| value.get_mut(name));
        parent
            .and_then(Value::as_object_mut)
            .map(|fields| fields.remove(name));
    }

    /// The fault in an object that still has both spellings.
    pub(crate) fn check(&self, object: &Value) -> Option<Fault> {
        let both = field(object, &self.usual).and(field(object, &self.other));
        let detail = format!(
            "is another name for {} and differs from it; set only one of them",
            self.usual
        );
        both.map(|_| Fault::forbidden(Path::new(&self.other), detail))
    }
}

fn field<'a>(object: &'a Value, path: &str) -> Option<&'a Value> {
    path.split('.')
        .try_fold(object, |value, name| value.get(name))
        .filter(|value| !value.is_null())
}
