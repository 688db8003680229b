//! Values for which a conversion's function gave no result. The stored version has them only in
//! annotations, so to the defaulters and the rules they look unset.

use crate::{
    Fault, Kind, Path, convert::RouteReport, rules::Defaulted, versions::Version, views::Views,
};
use serde_json::Value;
use std::collections::BTreeSet;

pub(super) struct Unconverted {
    /// Where the client's version has it.
    path: Path,
    message: String,
}

impl Unconverted {
    pub(super) fn warning(&self, version: &str) -> Fault {
        let detail = format!("{version} cannot show this value: {}", self.message);
        Fault::notice(self.path.clone(), detail)
    }
}

impl Kind {
    /// The failures in the conversion of an object of this version.
    pub(super) fn unconverted(
        &self,
        version: &Version,
        object: &Value,
        report: RouteReport<'_>,
    ) -> Vec<Unconverted> {
        let views = Views::new(self, object);
        let failures = report.failures.into_iter();
        failures
            .map(|(source, failure)| Unconverted {
                path: views.locate(&failure.location, source, version).to_path(),
                // The message may quote the client's text, and becomes part of a header.
                message: failure.message.replace(char::is_control, " "),
            })
            .collect()
    }

    /// Takes back the defaults for fields that only look unset. They would count as an edit, and
    /// replace the client's value. `object` is at the stored version.
    pub(super) fn spare_unconverted(&self, object: &Value, defaulted: &mut Defaulted) {
        if self.originals(object).next().is_none() {
            return;
        }
        let stored = self.versions.stored();
        let views = Views::new(self, object);
        for version in &self.versions.all {
            let Ok((_, report)) = self.convert_with_report(views.at(version), &stored.name) else {
                continue;
            };
            for (source, failure) in report.failures {
                for location in views.translate(&failure.location, source, stored) {
                    let location = location.without_all();
                    let unchanged = location.get(&defaulted.before).cloned();
                    location.set(&mut defaulted.after, unchanged);
                }
            }
        }
    }
}

/// Where the rules refused a field because they could not see its value, this says what is really
/// wrong with it. Returns the values that led to no refusal.
pub(super) fn explain_refusals<'a>(
    values: &'a [Unconverted],
    refusals: &mut Vec<Fault>,
) -> Vec<&'a Unconverted> {
    let paths: BTreeSet<&str> = values.iter().map(|value| value.path.as_str()).collect();
    let mut refused = BTreeSet::new();
    refusals.retain(|fault| {
        let cause = fault.path.ancestry().find(|path| paths.contains(path));
        refused.insert(cause.unwrap_or(fault.path.as_str()).to_owned());
        cause.is_none()
    });

    let mut harmless = Vec::new();
    for value in values {
        // A field that the stored type requires fails the decoding of the object above it.
        if value.path.ancestry().any(|path| refused.contains(path)) {
            refusals.push(Fault::invalid_unshown(value.path.clone(), &value.message));
        } else {
            harmless.push(value);
        }
    }
    harmless
}
