//! The conversion between two versions, by a table or by whole-object functions.

use super::{
    document::Document, endpoints::Endpoints, error::TableError, fields::FieldConverter,
    gaps::GapIndices, outline::Outline, preserved::PreservedField, report::Report, side::Side,
    spelling::Spelling, table::Conversion, whole::WholeConverter,
};
use crate::location::Location;
use serde_json::{Value, json};

#[derive(Debug)]
pub(crate) enum Converter {
    Fields(FieldConverter),
    Whole(WholeConverter),
}

impl Converter {
    pub(crate) fn new(
        mut table: Conversion,
        endpoints: &Endpoints<'_>,
    ) -> Result<Self, TableError> {
        match table.whole.take() {
            None => Ok(Self::Fields(FieldConverter::new(table, endpoints)?)),
            Some(_) if table.has_steps() => Err(TableError::WholeWithSteps),
            Some(whole) => Ok(Self::Whole(WholeConverter::new(whole, endpoints)?)),
        }
    }

    /// Converts a document of the version `from` to the other one, but for its `apiVersion`.
    pub(crate) fn convert(&self, document: &mut Document<'_>, from: Side) -> Report {
        let mut report = Report::default();
        match self {
            Self::Fields(converter) => converter.convert(document, from, &mut report),
            Self::Whole(converter) => converter.convert(document, from, &mut report),
        }

        // Server-side apply may send a fragment without metadata, yet the API server refuses a
        // converted object that has none.
        if !document.has("metadata") {
            document.put("metadata", Document::Parsed(json!({})));
        }
        report
    }

    /// Where the other version has what is at `location`. `view` gives the object at either side.
    pub(crate) fn translate<'a>(
        &self,
        location: &Location,
        from: Side,
        view: impl Fn(Side) -> &'a Value,
    ) -> Vec<Location> {
        match self {
            Self::Fields(converter) => converter.translate(location, from, || view(Side::Old)),
            Self::Whole(converter) => converter.translate(location, from, view(from)),
        }
    }

    /// The list items that an object of this side leaves out, because they did not convert.
    pub(crate) fn gaps_in(&self, object: &Value, side: Side) -> GapIndices {
        match self {
            Self::Fields(converter) => converter.steps.gaps_in(object, side),
            Self::Whole(_) => GapIndices::default(),
        }
    }

    /// Adds the objects and lists that the conversion looks into.
    pub(crate) fn add_to_outline(&self, outline: &mut Outline) {
        outline.add(&Location::parse("metadata").0);
        if let Self::Fields(converter) = self {
            converter.add_to_outline(outline);
        }
    }

    /// Whether this text suits an annotation in which the conversion keeps originals. `None` if
    /// the key is not one of those.
    pub(crate) fn is_well_formed(&self, key: &str, text: &str) -> Option<bool> {
        match self {
            Self::Fields(converter) => converter.steps.is_well_formed(key, text),
            Self::Whole(converter) => converter.is_well_formed(key, text),
        }
    }

    /// Whether it does more than move and preserve fields outside lists.
    pub(crate) fn looks_into_values(&self) -> bool {
        match self {
            Self::Fields(converter) => converter.steps.look_into_values(),
            Self::Whole(_) => true,
        }
    }

    pub(crate) fn is_whole(&self) -> bool {
        matches!(self, Self::Whole(_))
    }

    /// The old version's spellings outside lists.
    pub(crate) fn spellings(&self) -> &[Spelling] {
        match self {
            Self::Fields(converter) => &converter.spellings,
            Self::Whole(_) => &[],
        }
    }

    /// The fields outside lists that only this side has.
    pub(crate) fn only_in(&self, side: Side) -> &[PreservedField] {
        match self {
            Self::Fields(converter) => &converter.only_in[side],
            Self::Whole(_) => &[],
        }
    }
}
