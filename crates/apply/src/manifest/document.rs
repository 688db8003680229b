//! What the JSON and the YAML parser return.

use super::error::Cause;
use serde_json::Value;

pub(super) type Documents = Vec<Result<Document, DocumentError>>;

/// One document of a file.
pub(super) struct Document {
    pub(super) value: Value,
    /// The line on which its value starts.
    pub(super) line: usize,
    /// The line on which each entry of its `items` starts.
    pub(super) item_lines: Vec<usize>,
}

/// Why a document could not be read.
pub(super) struct DocumentError {
    pub(super) line: usize,
    pub(super) cause: Cause,
}
