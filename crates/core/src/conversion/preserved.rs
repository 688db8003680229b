//! Fields that are preserved in an annotation at a version that lacks them.

use super::{document::Document, dotted::parent};
use crate::{nesting::nests_deeper, schema::Schema};
use serde_json::Value;

/// How deeply an annotation's JSON may nest. It is far enough below admission's limit that
/// restoring a field cannot take an object past that.
pub(super) const MAX_DEPTH: usize = 64;

/// A field that only one version has, and the annotation that holds it at the other.
///
/// Each field has an annotation to itself, so that server-side apply can track who manages it.
#[derive(Debug)]
pub(crate) struct PreservedField {
    pub(crate) path: String,
    pub(crate) annotation: String,
    schema: Option<Schema>,
}

impl PreservedField {
    /// `schema` is that of the version that has the field.
    pub(super) fn new(path: &str, annotation_prefix: &str, schema: &Schema) -> Self {
        Self {
            path: path.to_owned(),
            annotation: format!("{annotation_prefix}{path}"),
            schema: schema.at(path).cloned(),
        }
    }

    /// Moves the field into its annotation. Returns false if there was no room, in which case the
    /// field is left out.
    ///
    /// Admission makes sure that there is room. If admission was bypassed, it is better to lose
    /// the field at one version than to fail every list.
    pub(super) fn preserve(&self, document: &mut Document<'_>) -> bool {
        // At the version that has the field, an annotation that is already there could only bring
        // in a value that was never validated.
        document.remove_annotation(&self.annotation);

        let Some(field) = document.remove(&self.path) else {
            return true;
        };
        // A top-level object such as `spec` stays even when it is empty.
        let parent = parent(&self.path);
        if parent.contains('.') {
            document.remove_if_empty(parent);
        }

        if field.is_null() || document.set_annotation(&self.annotation, &field.to_json()) {
            return true;
        }
        // The API server escapes characters such as `<` in six bytes, while admission counted them
        // as one. The field may still fit once it is written without those escapes.
        match field.into_value() {
            Ok(value) => document.set_annotation(&self.annotation, &value.to_string()),
            Err(_) => false,
        }
    }

    /// Puts the field back from its annotation's text. A damaged annotation is dropped, so that the
    /// object stays readable.
    pub(super) fn restore(&self, document: &mut Document<'_>, annotation: &str) {
        if let Some(value) = self.decode(annotation)
            && !document.has(&self.path)
        {
            document.put(&self.path, Document::Parsed(value));
        }
    }

    /// The field's value, if the annotation holds JSON that fits the field's schema.
    pub(crate) fn decode(&self, annotation: &str) -> Option<Value> {
        let mut value: Value = serde_json::from_str(annotation).ok()?;
        if nests_deeper(&value, MAX_DEPTH) {
            return None;
        }
        let schema = self.schema.as_ref()?;
        schema.normalize(&mut value);
        schema.violations(&value).is_empty().then_some(value)
    }
}
