//! The old server's answers, which outlive it.

mod file;
#[cfg(test)]
mod tests;

use crate::{
    Error,
    cases::{Origin, Suite},
    record::choice,
};
use std::fmt;

/// Cases, each with the old server's answer. [`record`](crate::record) makes one, and
/// [`replay`](crate::replay) holds the new side against it.
#[derive(Clone)]
pub struct Recording {
    pub(crate) seed: u64,
    pub(crate) kubernetes_version: Option<String>,
    pub(crate) has_stored_values: bool,
    pub(crate) notes: Vec<String>,
    pub(crate) suites: Vec<Suite>,
}

impl Recording {
    /// The API group.
    pub fn group(&self) -> &str {
        let first = self.suites.first();
        first.map_or("", |suite| &suite.subject.resource.group)
    }

    /// The release of the cluster that was asked, such as `1.34`, if it told a supported one.
    pub fn kubernetes_version(&self) -> Option<&str> {
        self.kubernetes_version.as_deref()
    }

    /// How many cases [`write`](Self::write) saves.
    pub fn case_count(&self) -> usize {
        let bases = self.suites.iter().flat_map(|suite| &suite.bases);
        let public = bases.filter(|base| !matches!(base.origin, Origin::Private(_)));
        public.map(|base| base.cases.len()).sum()
    }

    /// What could not be asked about, and why.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// Keeps only these kinds, which are given by name or plural. None stands for all.
    pub fn retain_kinds(&mut self, kinds: &[String]) -> Result<(), Error> {
        let is_chosen = choice(self.suites.iter().map(|suite| &suite.subject), kinds)?;
        self.suites.retain(|suite| is_chosen(&suite.subject));
        // A note starts with its kind.
        self.notes.retain(|note| {
            let mut kinds = self.suites.iter().map(|suite| &suite.subject.resource.kind);
            kinds.any(|kind| note.split([' ', ':']).next() == Some(kind))
        });
        Ok(())
    }
}

/// It may hold stored values, so this shows no case.
impl fmt::Debug for Recording {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Recording")
            .field("group", &self.group())
            .field("seed", &self.seed)
            .field("cases", &self.case_count())
            .finish_non_exhaustive()
    }
}
