//! Lossless conversion between two versions, driven by a table of JSON paths.

mod carry;
mod converter;
mod document;
mod fields;
mod outline;
mod ownership;
mod spelling;
mod typed;

pub(crate) use carry::Carried;
pub(crate) use converter::Converter;
pub(crate) use document::{Document, MAX_ANNOTATION_BYTES};
pub(crate) use fields::Fields;
pub(crate) use outline::Outline;
pub(crate) use spelling::Spelling;

/// How an old version differs from the stored one. The same table gives both directions.
///
/// Paths are dotted field names from the object's root, and do not reach into lists. A field that the table does not
/// mention stays where it is. Conversion never looks at a value's type, so it works on fragments and on objects that
/// no schema has checked. A null, or an empty object that only groups moved fields, holds no data and may be dropped.
///
/// [`check_conversion`](crate::testing::check_conversion) holds a table against both versions' schemas.
#[derive(Clone, Debug, Default)]
pub struct Conversion {
    spellings: Vec<Spelling>,
    moves: Vec<(String, String)>,
    only_in_old: Vec<String>,
    only_in_new: Vec<String>,
    always_empty: Vec<String>,
}

impl Conversion {
    /// A table for two versions that do not differ.
    pub fn new() -> Self {
        Self::default()
    }

    /// A field, with all that it holds, has another path in the new version. Several moves make a split.
    ///
    /// Moves apply in order, so `old` names the field as the earlier moves left it.
    pub fn moved(mut self, old: impl Into<String>, new: impl Into<String>) -> Self {
        self.moves.push((old.into(), new.into()));
        self
    }

    /// The old version has two names for the field that the new one calls `new`. This applies before any move.
    ///
    /// A client reads back the name that it wrote: the annotation `conversion.<group>/<annotation>` records the use of
    /// `other`, and shows at both versions.
    pub fn spelled(mut self, usual: &str, other: &str, new: &str, annotation: &str) -> Self {
        self.spellings
            .push(Spelling::new(usual, other, new, annotation));
        self
    }

    /// The new version has no place for this field, which rides there in the annotation `conversion.<group>/<path>`.
    pub fn only_in_old(mut self, path: impl Into<String>) -> Self {
        self.only_in_old.push(path.into());
        self
    }

    /// The old version has no place for this field, which rides there in the annotation `conversion.<group>/<path>`.
    ///
    /// Not for status fields, as a status write cannot change annotations. Give those a place with [`Self::moved`].
    pub fn only_in_new(mut self, path: impl Into<String>) -> Self {
        self.only_in_new.push(path.into());
        self
    }

    /// The old version has an object here with no fields, so there is nothing to keep. Name it as the moves left it.
    pub fn always_empty(mut self, path: impl Into<String>) -> Self {
        self.always_empty.push(path.into());
        self
    }

    /// The paths that it moves from and to.
    pub(crate) fn paths(&self) -> impl Iterator<Item = String> {
        let spelled = self.spellings.iter().flat_map(|it| [&it.usual, &it.other]);
        let moved = self.moves.iter().flat_map(|(old, new)| [old, new]);
        // A spelling's content is looked into next.
        spelled.map(|path| format!("{path}.")).chain(moved.cloned())
    }
}

/// Why something that is not an object of the kind could not be converted.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ConversionError {
    /// The input does not say which version it is.
    #[error("not an object with an apiVersion")]
    NoApiVersion,
    /// The kind is not served at that version.
    #[error("{kind} has no version {version:?}; it has {known}")]
    UnknownVersion {
        /// The kind.
        kind: String,
        /// The version that was asked for.
        version: String,
        /// The versions that the kind has.
        known: String,
    },
    /// The input nests too deeply to be held as a tree.
    #[error(transparent)]
    Json(#[from] serde_json::Error),
}
