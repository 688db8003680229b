//! Lossless conversion between two versions, driven by a table of JSON paths.
//!
//! An author writes a [`Conversion`] table. A [`Converter`] runs it in either direction on a
//! [`Document`], which is JSON that is parsed only as far as the table looks into it.

mod converter;
mod document;
mod dotted;
mod error;
mod outline;
mod preserved;
mod scanner;
mod spelling;
mod table;

pub use error::{ConversionError, ListConversionError};
pub use table::Conversion;

pub(crate) use converter::Converter;
pub(crate) use document::{Document, MAX_ANNOTATION_BYTES};
pub(crate) use outline::Outline;
pub(crate) use preserved::PreservedField;
pub(crate) use scanner::{LIST, Scanner};
pub(crate) use spelling::Spelling;
