//! Reads manifests as kubectl does, and remembers where each object came from.
//!
//! ```
//! let input = slipway_apply::manifest::parse("a.yaml", b"# Ours\napiVersion: v1\nkind: Secret\n");
//! assert!(input.errors.is_empty());
//! assert_eq!(input.manifests[0].origin.to_string(), "a.yaml:2: document 1");
//! ```

mod document;
mod error;
mod files;
mod json;
mod limits;
mod lists;
mod origin;
mod scalar;
#[cfg(test)]
mod tests;
mod yaml;

pub use error::{Cause, ReadError};
pub use files::{Folders, read, read_document, read_settings};
pub use origin::Origin;

use serde_json::Value;
use std::fmt;

/// One object, which has an `apiVersion` and a `kind`.
#[derive(Clone)]
#[non_exhaustive]
pub struct Manifest {
    /// The object. Only its kind and name show in `Debug`, as it may be a Secret.
    pub object: Value,
    /// Where it was written.
    pub origin: Origin,
}

impl fmt::Debug for Manifest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Manifest")
            .field("kind", &self.object["kind"].as_str())
            .field("name", &self.object["metadata"]["name"].as_str())
            .field("origin", &self.origin)
            .finish_non_exhaustive()
    }
}

/// All that could be read, and why the rest could not. Change nothing in a cluster unless `errors` is empty.
#[derive(Debug, Default)]
#[non_exhaustive]
#[must_use]
pub struct Input {
    /// The objects in their order, with lists replaced by their items.
    pub manifests: Vec<Manifest>,
    /// Bad syntax or a broken limit ends its file. Any other error costs one document or list item.
    pub errors: Vec<ReadError>,
}

/// Reads the content of one file, which messages will call `name`.
pub fn parse(name: &str, bytes: &[u8]) -> Input {
    let mut input = Input::default();
    input.add(name, bytes);
    input
}

fn documents(name: &str, bytes: &[u8]) -> Vec<Result<(document::Document, Origin), ReadError>> {
    let file = Origin::file(name);
    if bytes.len() > limits::FILE_BYTES {
        return vec![Err(ReadError {
            origin: file,
            cause: Cause::TooLarge,
        })];
    }
    // A byte-order mark overrides the encoding.
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    if is_malformed || text.contains('\0') {
        let before = text
            .split(['\0', char::REPLACEMENT_CHARACTER])
            .next()
            .unwrap_or_default();
        return vec![Err(ReadError {
            origin: file.at_line(1 + before.matches('\n').count()),
            cause: Cause::NotText,
        })];
    }
    let locate = |(index, document): (usize, Result<document::Document, document::Flaw>)| {
        let origin = file.in_document(index + 1);
        let document = document.map_err(|flaw| ReadError {
            origin: origin.at_line(flaw.line),
            cause: flaw.explain(&text),
        })?;
        let origin = origin.at_line(document.line);
        Ok((document, origin))
    };
    document::split(&text)
        .into_iter()
        .enumerate()
        .map(locate)
        .collect()
}

impl Input {
    fn add(&mut self, name: &str, bytes: &[u8]) {
        for document in documents(name, bytes) {
            match document {
                Ok((document, origin)) => self.unpack(document.value, origin, &document.item_lines),
                Err(error) => self.errors.push(error),
            }
        }
    }

    fn refuse(&mut self, origin: Origin, cause: Cause) {
        self.errors.push(ReadError { origin, cause });
    }
}
