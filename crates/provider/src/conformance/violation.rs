//! How the suite fails.

use std::fmt::Debug;

/// The first rule that a provider broke in the [`Conformance`](crate::Conformance) suite.
#[derive(Debug, thiserror::Error)]
#[error("{rule}: {detail}")]
#[non_exhaustive]
pub struct Violation {
    /// What must hold.
    pub rule: &'static str,
    /// What happened instead.
    pub detail: String,
}

impl Violation {
    pub(super) fn new(rule: &'static str, detail: impl ToString) -> Self {
        Self {
            rule,
            detail: detail.to_string(),
        }
    }
}

pub(super) fn require(rule: &'static str, holds: bool, seen: impl Debug) -> Result<(), Violation> {
    if holds {
        return Ok(());
    }
    Err(Violation::new(rule, format!("got {seen:?}")))
}
