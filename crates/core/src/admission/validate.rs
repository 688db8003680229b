//! The validating half of admission.

use super::{prepare::Prepared, request::Request, verdict::Verdict};
use crate::{
    Fault, Faults, Kind, Path,
    fault::{InheritedFaults, Severity},
    kind::Version,
};
use serde_json::{Value, json};
use std::collections::BTreeSet;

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

    /// Checks a write to the scale subresource by the rules for an update.
    pub fn validate_scale(&self, version: &str, replicas: i64, stored_replicas: i64) -> Verdict {
        let served = self.version(version).ok();
        let Some(path) = served.and_then(|served| self.replicas_path(served)) else {
            let detail = "this version has no scale subresource";
            return Fault::forbidden(Path::new("spec.replicas"), detail).into();
        };

        let api_version = format!("{}/{version}", self.group());
        let object = object_with_replicas(&api_version, path, replicas);
        let stored = object_with_replicas(&api_version, path, stored_replicas);
        self.validate(Request::new(&object, Some(&stored)))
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
        for spelling in version.spellings() {
            verdict.refusals.extend(spelling.check(request.object));
        }

        let mut inherited = match &old {
            Some(old) => InheritedFaults::new(&old.wrong_types),
            None => InheritedFaults::default(),
        };
        let mut pruned_paths = BTreeSet::new();
        for fault in new.wrong_types {
            pruned_paths.insert(fault.path.clone());
            if !inherited.take(&fault) {
                verdict.refusals.push(fault);
            }
        }

        let mut faults = Faults::new(&version.name);
        let old_object = old.as_ref().map(|old| &old.object);
        self.rules.validate(&new.object, old_object, &mut faults);

        for (severity, mut fault) in faults.found {
            let refuses = match severity {
                Severity::Refuse => true,
                Severity::RefuseOrWarn => !self.is_lenient(version, request, &fault.path),
                Severity::Warn => false,
            };
            if let Some(converter) = &version.converter {
                fault.path = converter.old_path(fault.path, request.object);
            }
            // To the rules, a field of the wrong type looks missing. It has been reported above.
            if is_within_any(&fault.path, &pruned_paths) {
                continue;
            }
            if refuses {
                verdict.refusals.push(fault);
            } else {
                verdict.warnings.push(fault);
            }
        }
        verdict
    }

    /// Whether a fault from [`Faults::refuse_or_warn`] at this path is only a warning.
    ///
    /// Leniency is for manifests that were written for an older version. Those cannot have a field
    /// that the older version lacks, so for such a field it would only be a way around the rule.
    fn is_lenient(&self, version: &Version, request: Request<'_>, path: &Path) -> bool {
        match &version.converter {
            Some(converter) => converter.annotation_for(path).is_none(),
            None => {
                request.from_controller
                    && self
                        .converters()
                        .any(|converter| converter.annotation_for(path).is_none())
            }
        }
    }
}

/// An object that holds nothing but its replica count, at this dotted path.
fn object_with_replicas(api_version: &str, path: &str, replicas: i64) -> Value {
    let mut object = json!(replicas);
    for name in path.rsplit('.') {
        object = json!({name: object});
    }
    object["apiVersion"] = json!(api_version);
    object["metadata"] = json!({});
    object
}

/// Whether `path`, or a path above it, is among `paths`.
fn is_within_any(path: &Path, paths: &BTreeSet<Path>) -> bool {
    let text = path.as_str();
    let mut ancestors = text.match_indices(['.', '[']).map(|(end, _)| &text[..end]);
    paths.contains(path) || ancestors.any(|ancestor| paths.contains(&Path::new(ancestor)))
}
