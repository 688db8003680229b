//! A crate's files, before they are written.

use slipway_parity::Recording;
use std::collections::BTreeMap;

/// The files that make one operator differ from another. Pass them to
/// [`Package::write`](crate::Package::write).
#[derive(Debug, Default)]
pub struct Sources {
    /// Each file's text, by its path in the crate.
    pub(crate) files: BTreeMap<String, String>,
    /// The old server's answers, for the parity test.
    pub(crate) recording: Option<Recording>,
    /// What the user should know, and the files do not say.
    pub(crate) notes: Vec<String>,
}

impl Sources {
    pub(crate) fn add(&mut self, path: impl Into<String>, text: String) {
        self.files.insert(path.into(), text);
    }
}
