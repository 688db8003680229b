//! Reports what is wrong with manifests, one line each, and sums it up.

use crate::{input, output};
use anyhow::ensure;
use slipway_apply::manifest::Manifest;
use slipway_core::admission::Verdict;
use std::{collections::BTreeSet, fmt::Display};

#[derive(Default)]
pub(crate) struct Findings {
    errors: usize,
    warnings: usize,
    ours: usize,
    foreign: usize,
    foreign_versions: BTreeSet<String>,
}

impl Findings {
    pub(crate) fn error(&mut self, error: impl Display) {
        self.errors += 1;
        report(&format!("error: {error}"));
    }

    pub(crate) fn verdict(&mut self, manifest: &Manifest, verdict: &Verdict) {
        let subject = input::subject(manifest);
        verdict
            .refusals
            .iter()
            .for_each(|fault| self.error(format_args!("{subject}: {fault}")));
        verdict
            .warnings
            .iter()
            .for_each(|fault| report(&format!("warning: {subject}: {fault}")));
        self.warnings += verdict.warnings.len();
        self.ours += 1;
    }

    pub(crate) fn foreign(&mut self, manifest: &Manifest) {
        self.foreign += 1;
        self.foreign_versions.extend(
            manifest.object["apiVersion"]
                .as_str()
                .map(|it| it.escape_debug().to_string()),
        );
    }

    pub(crate) fn has_errors(&self) -> bool {
        self.errors > 0
    }

    /// The verbs say what became of our objects and of the others. Fails if there was an error.
    pub(crate) fn conclude(self, ours: &str, foreign: &str) -> anyhow::Result<()> {
        let mut summary = format!("{} {ours}", count(self.ours, "object"));
        if self.foreign > 0 {
            let versions = Vec::from_iter(self.foreign_versions).join(", ");
            summary += &format!(", {} of other groups {foreign} ({versions})", self.foreign);
        }
        summary += &format!(
            "; {}, {}",
            count(self.errors, "error"),
            count(self.warnings, "warning")
        );
        ensure!(self.errors == 0, summary);
        report(&summary);
        Ok(())
    }
}

fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

fn report(line: &str) {
    output::progress(output::plain(line));
}
