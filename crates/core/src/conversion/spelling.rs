//! A field that the old version accepts under two names.

use super::{
    document::Document,
    dotted::{last_segment, parent, segments},
};
use crate::{Fault, Path};
use serde_json::Value;

/// The two paths of a field in the old version, and its one path in the new version.
#[derive(Clone, Debug)]
pub(crate) struct Spelling {
    pub(crate) usual: String,
    pub(crate) other: String,
    pub(super) new: String,
    /// The key of the annotation that is set while a client uses the `other` name.
    pub(crate) annotation: String,
}

impl Spelling {
    /// Moves the field to its new path, and records which name it had. Returns whether there was
    /// room for the annotation.
    pub(super) fn to_new(&self, document: &mut Document<'_>) -> bool {
        let mut usual = remove_non_null(document, &self.usual);
        let mut other = remove_non_null(document, &self.other);
        let use_other = match (&mut usual, &mut other) {
            // The annotation stays, so that a fragment without the field keeps its spelling.
            (None, None) => return true,
            (Some(_), None) => false,
            (None, Some(_)) => true,
            (Some(usual), Some(other)) => match (usual.is_empty(), other.is_empty()) {
                (true, false) => true,
                (false, true) => false,
                // Server-side apply sends both while a client switches from one name to the other.
                // The client means the name that the annotation does not record.
                _ => !self.names_other(document.annotation(&self.annotation).as_deref()),
            },
        };

        let field = if use_other { other } else { usual };
        if let Some(field) = field {
            document.put(&self.new, field);
        }

        if use_other {
            document.set_annotation(&self.annotation, last_segment(&self.other))
        } else {
            document.remove_annotation(&self.annotation);
            true
        }
    }

    /// Moves the field back to the name that the annotation records.
    pub(super) fn to_old(&self, document: &mut Document<'_>) {
        if let Some(field) = document.remove(&self.new) {
            let use_other = self.names_other(document.annotation(&self.annotation).as_deref());
            let path = if use_other { &self.other } else { &self.usual };
            document.put(path, field);
        }
    }

    /// The one of the two paths that an object of the old version uses.
    pub(super) fn name_in(&self, object: &Value) -> &str {
        let annotation = object["metadata"]["annotations"][&self.annotation].as_str();
        let use_other = non_null(object, &self.other).is_some()
            || (self.names_other(annotation) && non_null(object, &self.usual).is_none());
        if use_other { &self.other } else { &self.usual }
    }

    /// If an object has both names, removes one, provided it is clear which one the client means.
    pub(crate) fn remove_duplicate(&self, object: &mut Value, stored: Option<&Value>) {
        let Some(duplicate) = self.duplicate(object, stored) else {
            return;
        };
        let parent =
            segments(parent(duplicate)).try_fold(object, |value, name| value.get_mut(name));
        if let Some(Value::Object(fields)) = parent {
            fields.remove(last_segment(duplicate));
        }
    }

    /// The path of the name that the client does not mean: the one that is blank, or unchanged
    /// from the stored object, or equal to the other.
    fn duplicate(&self, object: &Value, stored: Option<&Value>) -> Option<&str> {
        let usual = non_null(object, &self.usual)?;
        let other = non_null(object, &self.other)?;
        let stored_usual = stored.and_then(|stored| non_null(stored, &self.usual));
        let stored_other = stored.and_then(|stored| non_null(stored, &self.other));

        match (has_only_nulls(usual), has_only_nulls(other)) {
            (true, false) => Some(&self.usual),
            (false, true) => Some(&self.other),
            _ if stored_usual == Some(usual) => Some(&self.usual),
            _ if stored_other == Some(other) || usual == other => Some(&self.other),
            _ => None,
        }
    }

    /// The fault in an object that has both names.
    pub(crate) fn check(&self, object: &Value) -> Option<Fault> {
        non_null(object, &self.usual)?;
        non_null(object, &self.other)?;
        let detail = format!(
            "is another name for {} and differs from it; set only one of them",
            self.usual
        );
        Some(Fault::forbidden(Path::new(&self.other), detail))
    }

    /// Whether this value of the annotation says that the client uses the `other` name.
    fn names_other(&self, annotation: Option<&str>) -> bool {
        annotation == Some(last_segment(&self.other))
    }
}

fn remove_non_null<'a>(document: &mut Document<'a>, path: &str) -> Option<Document<'a>> {
    document.remove(path).filter(|field| !field.is_null())
}

fn non_null<'a>(object: &'a Value, path: &str) -> Option<&'a Value> {
    let field = segments(path).try_fold(object, |value, name| value.get(name));
    field.filter(|field| !field.is_null())
}

fn has_only_nulls(value: &Value) -> bool {
    value
        .as_object()
        .is_some_and(|fields| fields.values().all(Value::is_null))
}
