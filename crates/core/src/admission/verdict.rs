//! What admission answers.

use crate::Fault;

/// The outcome of validation, with paths in the version that the client used.
///
/// The default value allows the request without a warning.
#[derive(Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Verdict {
    /// Why the request is refused. Empty if it is allowed.
    pub refusals: Vec<Fault>,
    /// What the client should be told, whether or not the request is allowed.
    pub warnings: Vec<Fault>,
}

impl Verdict {
    /// Whether nothing refuses the request.
    pub fn is_allowed(&self) -> bool {
        self.refusals.is_empty()
    }
}

impl From<Fault> for Verdict {
    fn from(refusal: Fault) -> Self {
        Self {
            refusals: vec![refusal],
            warnings: Vec::new(),
        }
    }
}
