//! Fields that ride in an annotation through a version that has no place for them.

use super::{Document, document::parent};
use crate::{admission::nests_deeper, schema::Schema};
use serde_json::Value;

/// Far enough below admission's limit that no annotation can take an object past it.
const MAX_DEPTH: usize = 64;

/// One field with one annotation to itself, so that server-side apply can track who owns it.
#[derive(Debug)]
pub(crate) struct Carried {
    pub(crate) path: String,
    pub(crate) annotation: String,
    schema: Option<Schema>,
}

impl Carried {
    /// `home` is the schema of the version that has the field.
    pub(super) fn new(path: String, prefix: &str, home: &Schema) -> Self {
        Self {
            annotation: format!("{prefix}{path}"),
            schema: home.at(&path).cloned(),
            path,
        }
    }

    /// Moves the field into its annotation. Returns false if there was no room, and the field was left out.
    ///
    /// Admission keeps room. If it was bypassed, losing the field from one view beats failing every list.
    pub(super) fn stow(&self, document: &mut Document<'_>) -> bool {
        // Beside the field's own place, the annotation could only bring in a value that was never validated.
        document.take_annotation(&self.annotation);
        let Some(field) = document.take(&self.path) else {
            return true;
        };
        let group = parent(&self.path);
        if group.contains('.') {
            document.remove_if_hollow(group);
        }
        let mut set = |json: String| document.set_annotation(&self.annotation, &json);
        // The API server writes `<` in six bytes, and admission has counted it as one.
        field.is_null()
            || set(field.to_json())
            || field.into_value().is_ok_and(|value| set(value.to_string()))
    }

    /// Puts the field back from its annotation's text. A damaged annotation is dropped, so that the object stays readable.
    pub(super) fn restore(&self, document: &mut Document<'_>, annotation: &str) {
        if let Some(value) = self.decode(annotation)
            && !document.has(&self.path)
        {
            document.put(&self.path, value.into());
        }
    }

    /// The field's value, if the annotation holds JSON that fits the field's schema.
    pub(crate) fn decode(&self, text: &str) -> Option<Value> {
        let mut value: Value = serde_json::from_str(text)
            .ok()
            .filter(|value| !nests_deeper(value, MAX_DEPTH))?;
        let schema = self.schema.as_ref()?;
        schema.normalize(&mut value);
        schema.sift(&mut value.clone()).is_empty().then_some(value)
    }
}
