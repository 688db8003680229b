//! The ways in which a conversion fails.

/// Why an input could not be converted.
///
/// Conversion never looks at the types of values, so an object of the kind always converts. These
/// errors mean that the input is something else.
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
    /// The input could not be read or written as JSON.
    #[error(transparent)]
    Json(#[from] serde_json::Error),
}

/// Why [`Kind::convert_list`](crate::Kind::convert_list) stopped.
#[derive(Debug, thiserror::Error)]
pub enum ListConversionError {
    /// The text has no well-formed list at the given path.
    #[error("not a list")]
    NotAList,
    /// One item did not convert. The items after it were not tried.
    #[error("item {index}: {error}")]
    Item {
        /// The item's position in the list.
        index: usize,
        /// What is wrong with the item.
        error: ConversionError,
    },
}
