//! What a conversion has to tell besides its result.

use super::document::Document;
use crate::location::Location;

/// The conversion webhook ignores this, since it must not fail. Admission acts on it.
#[derive(Debug, Default)]
pub(crate) struct Report {
    /// Whether the annotations had no room for something that had to be kept.
    pub(crate) lacks_room: bool,
    pub(crate) failures: Vec<Failure>,
}

/// A value for which an author's function gave no result.
#[derive(Debug)]
pub(crate) struct Failure {
    /// Where the value is, in the version that was converted.
    pub(crate) location: Location,
    pub(crate) message: String,
}

impl Report {
    /// Sets an annotation, or records that there was no room for it.
    pub(super) fn annotate(&mut self, document: &mut Document<'_>, key: &str, text: &str) {
        self.lacks_room |= !document.set_annotation(key, text);
    }
}
