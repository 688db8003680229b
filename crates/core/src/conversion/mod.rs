//! Lossless conversion between two versions.
//!
//! An author writes a [`Conversion`] table. A [`Converter`] runs it in either direction on a
//! [`Document`], which is JSON that is parsed only as far as the table looks into it.
//!
//! Two sorts of value go into annotations. A field that one version lacks is *preserved*. The
//! *original* of a computed value is *kept* if the functions would not give it back.
//!
//! To follow one conversion, read `fields`, then `steps` and `step`. What a step loses goes into a
//! `stash`, which finds list items again by their keys or their `fingerprint`.

mod converter;
mod data;
mod definition;
mod document;
mod dotted;
mod endpoints;
mod error;
mod fields;
mod fingerprint;
mod function;
mod gaps;
mod outline;
mod preserved;
mod report;
mod safety_net;
mod scanner;
mod scope;
mod side;
mod spelling;
mod stash;
mod step;
mod steps;
mod table;
mod whole;

pub use error::{ConversionError, ListConversionError, TableError};
pub use function::Computed;
pub use table::Conversion;

pub(crate) use converter::Converter;
pub(crate) use document::{Document, MAX_ANNOTATION_BYTES};
pub(crate) use endpoints::Endpoints;
pub(crate) use gaps::GapIndices;
pub(crate) use outline::Outline;
pub(crate) use preserved::PreservedField;
pub(crate) use report::Failure;
pub(crate) use scanner::{LIST, Scanner};
pub(crate) use side::{Side, Sides};
pub(crate) use spelling::Spelling;
