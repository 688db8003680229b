//! Reports what is wrong with manifests, one line each, and sums it up.

use super::{input::subject, output};
use anyhow::ensure;
use slipway_apply::manifest::Manifest;
use slipway_core::admission::Verdict;
use std::{collections::BTreeSet, fmt::Display};

/// Prints errors and warnings as they are found, and counts them for the summary.
#[derive(Default)]
pub(super) struct Findings {
    errors: usize,
    warnings: usize,
    /// How many objects were of our API groups.
    ours: usize,
    /// How many objects were of other groups.
    foreign: usize,
    foreign_api_versions: BTreeSet<String>,
}

impl Findings {
    pub(super) fn add_error(&mut self, error: impl Display) {
        self.errors += 1;
        report(&format!("error: {error}"));
    }

    /// Records what admission says about one of our objects.
    pub(super) fn add_verdict(&mut self, manifest: &Manifest, verdict: &Verdict) {
        let subject = subject(manifest);
        for fault in &verdict.refusals {
            self.add_error(format_args!("{subject}: {fault}"));
        }
        for fault in &verdict.warnings {
            self.warnings += 1;
            report(&format!("warning: {subject}: {fault}"));
        }
        self.ours += 1;
    }

    /// Records an object of another API group.
    pub(super) fn add_foreign(&mut self, manifest: &Manifest) {
        self.foreign += 1;
        if let Some(api_version) = manifest.object["apiVersion"].as_str() {
            self.foreign_api_versions
                .insert(api_version.escape_debug().to_string());
        }
    }

    pub(super) fn has_errors(&self) -> bool {
        self.errors > 0
    }

    /// Prints the summary, or fails with it if there was an error. The two verbs say what was done
    /// with our objects and with the others, such as "checked" and "skipped".
    pub(super) fn summarize(self, our_verb: &str, foreign_verb: &str) -> anyhow::Result<()> {
        let mut summary = format!("{} {our_verb}", count(self.ours, "object"));
        if self.foreign > 0 {
            let versions: Vec<String> = self.foreign_api_versions.into_iter().collect();
            let versions = versions.join(", ");
            summary += &format!(
                ", {} of other groups {foreign_verb} ({versions})",
                self.foreign
            );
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
    let plural = if number == 1 { "" } else { "s" };
    format!("{number} {noun}{plural}")
}

fn report(line: &str) {
    output::progress(output::plain(line));
}
