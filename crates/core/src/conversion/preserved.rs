//! Fields that are preserved in an annotation at a version that lacks them.

use super::{
    document::Document,
    dotted::{parent, segments},
    stash::annotation_key,
};
use crate::{
    nesting::{MAX_DEPTH, nests_deeper},
    schema::Schema,
};
use serde_json::Value;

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
            annotation: annotation_key(annotation_prefix, path),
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

    /// Whether a client may write this text into the annotation.
    pub(crate) fn allows(&self, annotation: &str) -> bool {
        let decoded = self.decode(annotation).zip(self.schema.as_ref());
        decoded.is_some_and(|(value, schema)| schema.allows(&value))
    }

    /// Whether both would use one annotation, and cannot read each other's values.
    pub(crate) fn clashes_with(&self, other: &Self) -> bool {
        let shapes = [self, other].map(|field| field.schema.as_ref().map(|schema| &schema.shape));
        self.annotation == other.annotation && shapes[0] != shapes[1]
    }

    /// The field's value, if the annotation holds JSON that fits the field's schema.
    fn decode(&self, annotation: &str) -> Option<Value> {
        let mut value: Value = serde_json::from_str(annotation).ok()?;
        if nests_deeper(
            &value,
            MAX_DEPTH.saturating_sub(segments(&self.path).count()),
        ) {
            return None;
        }
        let schema = self.schema.as_ref()?;
        schema.normalize(&mut value);
        schema.violations(&value).is_empty().then_some(value)
    }
}
