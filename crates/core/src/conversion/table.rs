//! The table in which an author says how two versions differ.

use super::{dotted::parent, outline::Outline, spelling::Spelling};

/// How an old version differs from the stored one. The same table gives both directions.
///
/// Paths are dotted field names from the object's root, and do not reach into lists. A field that
/// the table does not mention stays where it is. Conversion never looks at a value's type, so it
/// works on fragments and on objects that no schema has checked. A null, or an empty object that
/// only groups moved fields, holds no data and may be dropped.
///
/// [`check_conversion`](crate::testing::check_conversion) tests a table against both versions'
/// schemas.
///
/// ```
/// use slipway_core::Conversion;
///
/// let table = Conversion::new()
///     // A renamed field.
///     .moved("spec.cmd", "spec.command")
///     // An object that was split into its parts.
///     .moved("spec.size.width", "spec.width")
///     .moved("spec.size.height", "spec.height")
///     // A new field, which old clients see as an annotation.
///     .only_in_new("spec.retries");
/// ```
#[derive(Clone, Debug, Default)]
pub struct Conversion {
    pub(super) spellings: Vec<Spelling>,
    pub(super) moves: Vec<Move>,
    pub(super) only_in_old: Vec<String>,
    pub(super) only_in_new: Vec<String>,
    pub(super) always_empty: Vec<String>,
}

/// The paths of one field in the old version and in the new one.
#[derive(Clone, Debug)]
pub(super) struct Move {
    pub(super) old: String,
    pub(super) new: String,
}

impl Conversion {
    /// A table for two versions that do not differ.
    pub fn new() -> Self {
        Self::default()
    }

    /// A field, with all that it holds, has another path in the new version. Several moves can
    /// split an object into its parts.
    ///
    /// Moves apply in order, so `old` names the field as the earlier moves left it.
    pub fn moved(mut self, old: impl Into<String>, new: impl Into<String>) -> Self {
        self.moves.push(Move {
            old: old.into(),
            new: new.into(),
        });
        self
    }

    /// The old version has two names for the field that the new one calls `new`. This applies
    /// before any move.
    ///
    /// A client reads back the name that it wrote: the annotation `conversion.<group>/<annotation>`
    /// records the use of `other`, and shows at both versions.
    pub fn spelled(mut self, usual: &str, other: &str, new: &str, annotation: &str) -> Self {
        self.spellings.push(Spelling {
            usual: usual.to_owned(),
            other: other.to_owned(),
            new: new.to_owned(),
            annotation: annotation.to_owned(),
        });
        self
    }

    /// The new version lacks this field, and preserves it in the annotation
    /// `conversion.<group>/<path>`.
    pub fn only_in_old(mut self, path: impl Into<String>) -> Self {
        self.only_in_old.push(path.into());
        self
    }

    /// The old version lacks this field, and preserves it in the annotation
    /// `conversion.<group>/<path>`.
    ///
    /// This does not suit status fields, because a status write cannot change annotations. Give
    /// those a place in the old version with [`Self::moved`].
    pub fn only_in_new(mut self, path: impl Into<String>) -> Self {
        self.only_in_new.push(path.into());
        self
    }

    /// The old version has an object here with no fields, so there is nothing to keep. Name it as
    /// the moves left it.
    pub fn always_empty(mut self, path: impl Into<String>) -> Self {
        self.always_empty.push(path.into());
        self
    }

    /// Adds the objects that this table takes fields from or puts fields into.
    pub(crate) fn add_to_outline(&self, outline: &mut Outline) {
        outline.add("metadata");
        for spelling in &self.spellings {
            // Moves usually go on to rearrange what such a field holds.
            outline.add(&spelling.usual);
            outline.add(&spelling.other);
        }
        for field in &self.moves {
            outline.add(parent(&field.old));
            outline.add(parent(&field.new));
        }
    }
}
