//! The validating half of admission.

use super::{prepare::Prepared, request::Request, unconverted::explain_refusals, verdict::Verdict};
use crate::{
    Faults, Kind,
    fault::{InheritedFaults, Severity},
    location::Location,
    versions::Version,
    views::Views,
};
use serde_json::Value;
use std::collections::BTreeSet;

/// How many faults are traced through a whole-object conversion. Each costs two conversions.
const MAX_PROBES: usize = 32;

impl Kind {
    /// Every fault that a create has, or that an update adds.
    pub fn validate(&self, request: Request<'_>) -> Verdict {
        let version = match self.admissible_version(request.object) {
            Ok(version) => version,
            Err(fault) => return fault.into(),
        };
        let new = self.prepare(version, request.object);
        let old = request.stored.map(|stored| self.prepare(version, stored));
        self.validate_prepared(version, request, new, old)
    }

    /// Asks the kind's deletion guard about a stored object. An object that cannot be read may
    /// always be deleted.
    pub fn validate_delete(&self, stored: &Value) -> Verdict {
        let Ok(version) = self.admissible_version(stored) else {
            return Verdict::default();
        };
        let stored = self.prepare(version, stored);
        match self.rules.guard_deletion(&stored.object) {
            Some(fault) => fault.into(),
            None => Verdict::default(),
        }
    }

    /// Validates a request whose two objects have been prepared as `new` and `old`.
    pub(super) fn validate_prepared(
        &self,
        version: &Version,
        request: Request<'_>,
        new: Prepared,
        old: Option<Prepared>,
    ) -> Verdict {
        let mut verdict = self.check_annotations(version, request);
        for spelling in &version.spellings {
            verdict.refusals.extend(spelling.check(request.object));
        }

        let mut inherited = match &old {
            Some(old) => InheritedFaults::new(&old.wrong_types),
            None => InheritedFaults::default(),
        };
        let mut pruned_paths = BTreeSet::new();
        for fault in new.wrong_types {
            pruned_paths.insert(fault.path.to_string());
            if !inherited.take(&fault) {
                verdict.refusals.push(fault);
            }
        }

        let mut faults = Faults::new(&version.name);
        faults.looked_up = request.looked_up.cloned();
        let old_object = old.as_ref().map(|old| &old.object);
        self.rules.validate(&new.object, old_object, &mut faults);

        let stored_version = self.versions.stored();
        let views = Views::new(self, request.object).with_max_probes(MAX_PROBES);
        let mut refusals = Vec::new();
        for (severity, mut fault) in faults.found {
            let location = Location::parse(fault.path.as_str());
            let refuses = match severity {
                Severity::Refuse => true,
                Severity::RefuseOrWarn => !self.is_lenient(version, request, &views, &location),
                Severity::Warn => false,
            };
            let sent = views.locate(&location, stored_version, version);
            if sent != location {
                fault.path = sent.to_path();
            }
            // To the rules, a field of the wrong type looks missing. It has been reported above.
            if fault
                .path
                .ancestry()
                .any(|path| pruned_paths.contains(path))
            {
                continue;
            }
            if refuses {
                refusals.push(fault);
            } else {
                verdict.warnings.push(fault);
            }
        }

        for value in explain_refusals(&new.unconverted, &mut refusals) {
            verdict.warnings.push(value.warning(&stored_version.name));
        }
        verdict.refusals.extend(refusals);
        verdict
    }

    /// Whether a fault from [`Faults::refuse_or_warn`] at this location is only a warning.
    ///
    /// Leniency is for manifests that were written for an older version. Those cannot have a field
    /// that the older version lacks, so for such a field it would only be a way around the rule.
    fn is_lenient(
        &self,
        version: &Version,
        request: Request<'_>,
        views: &Views<'_>,
        location: &Location,
    ) -> bool {
        let could_be_from = |older: &Version| {
            let found = views.translate(location, self.versions.stored(), older);
            let is_annotation = found.iter().all(|place| place.is_in("metadata"));
            older.is_older && (location.is_in("metadata") || !is_annotation)
        };
        if version.is_stored() {
            return request.from_controller && self.versions.all.iter().any(could_be_from);
        }
        could_be_from(version)
    }
}
