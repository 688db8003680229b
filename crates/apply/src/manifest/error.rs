//! Why some input could not be read.

use super::{
    limits,
    origin::{Origin, escape_controls},
};

/// Why some input could not be read. It is safe to log: it may quote a key, but never a value or a
/// line, since those may be secret.
#[derive(Debug, thiserror::Error)]
#[error("{origin}: {cause}")]
#[non_exhaustive]
pub struct ReadError {
    /// Where the error is.
    pub origin: Origin,
    /// What is wrong there.
    pub cause: Cause,
}

/// What is wrong with some input.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Cause {
    /// A file or folder cannot be read.
    #[error("cannot read it: {0}")]
    Io(std::io::Error),
    /// The bytes are in no encoding that kubectl reads.
    #[error("not text in UTF-8, or in UTF-16 with a byte-order mark; save it as UTF-8")]
    NotText,
    /// The text is not valid YAML. This is the parser's message.
    #[error("invalid YAML: {}", escape_controls(.0))]
    Yaml(String),
    /// The text is not valid JSON. This is the parser's message.
    #[error("invalid JSON: {0}")]
    Json(String),
    /// A mapping has this key twice.
    #[error("duplicate key {0:?}")]
    DuplicateKey(String),
    /// Valid YAML that JSON has no form for.
    #[error("{0}")]
    NotJson(&'static str),
    /// A document or a list item is a scalar or a sequence.
    #[error("expected an object with an apiVersion and a kind, or a list of them under `items`")]
    NotAnObject,
    /// The file has no document, or several, where one was expected.
    #[error("expected exactly one document")]
    NotOneDocument,
    /// An object lacks this field, which is `apiVersion` or `kind`.
    #[error("{0}: must be set, as a string")]
    Missing(&'static str),
    /// A list lacks its items.
    #[error("items: must be a sequence of objects")]
    NoItems,
    /// A list has a field that unpacking it would lose.
    #[error("unknown field {0:?} beside a list's items")]
    UnknownListField(String),
    /// The file is over the size limit.
    #[error(
        "a file may hold at most {} MiB and {} values, where a map counts as {}; split it",
        limits::FILE_BYTES >> 20,
        limits::VALUES,
        limits::MAP_WEIGHT
    )]
    TooLarge,
    /// One object is over the size limit.
    #[error(
        "an object may hold at most {} values, where a map counts as {}",
        limits::OBJECT_VALUES,
        limits::MAP_WEIGHT
    )]
    ObjectTooLarge,
    /// A document is over the depth limit.
    #[error("a document may nest at most {} levels deep", limits::DEPTH)]
    TooDeep,
    /// The file is over the limit on alias expansion.
    #[error(
        "a file's anchors and aliases may expand to at most {} values and {} MiB",
        limits::COPIED_VALUES,
        limits::COPIED_BYTES >> 20
    )]
    TooManyAliases,
}
