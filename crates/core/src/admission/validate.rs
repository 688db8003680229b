//! The validating half of admission.

use super::{Request, Verdict, decode::Decoded, rules::new_since};
use crate::{Fault, Faults, Kind, Path, fault::Severity, kind::Version};
use serde_json::{Value, json};
use std::collections::BTreeSet;

impl Kind {
    /// Every fault that a create has, or that an update adds.
    pub fn validate(&self, request: Request<'_>) -> Verdict {
        match self.admissible_version(request.object) {
            Ok(version) => {
                let stored = request
                    .stored
                    .map(|stored| self.decode(version, stored.into()));
                self.judge(
                    version,
                    request,
                    self.decode(version, request.object.into()),
                    stored,
                )
            }
            Err(fault) => fault.into(),
        }
    }

    /// Checks a write to the scale subresource by the rules for an update.
    pub fn validate_scale(&self, version: &str, replicas: i64, stored_replicas: i64) -> Verdict {
        let path = self
            .version(version)
            .ok()
            .and_then(|version| self.replicas_path(version));
        let Some(path) = path else {
            return Fault::forbidden(
                Path::new("spec.replicas"),
                "this version has no scale subresource",
            )
            .into();
        };
        let fragment = |count: i64| {
            let mut object = path
                .rsplit('.')
                .fold(json!(count), |inner, name| json!({name: inner}));
            object["apiVersion"] = json!(format!("{}/{version}", self.group()));
            object["metadata"] = json!({});
            object
        };
        self.validate(Request::new(
            &fragment(replicas),
            Some(&fragment(stored_replicas)),
        ))
    }

    /// Asks the kind's deletion guard about a stored object.
    pub fn validate_delete(&self, stored: &Value) -> Verdict {
        let Ok(version) = self.admissible_version(stored) else {
            return Verdict::default();
        };
        self.rules
            .guard_deletion(&self.decode(version, stored.into()).object)
            .map(Verdict::from)
            .unwrap_or_default()
    }

    pub(super) fn judge(
        &self,
        version: &Version,
        request: Request<'_>,
        new: Decoded<'_>,
        old: Option<Decoded<'_>>,
    ) -> Verdict {
        let mut faults = Faults::new(&version.name);
        self.rules.validate(
            &new.object,
            old.as_ref().map(|old| &old.object),
            &mut faults,
        );

        let mut verdict = self.check_annotations(version, request);
        let converter = version.converter.as_ref();
        verdict.refusals.extend(
            version
                .spellings()
                .filter_map(|spelling| spelling.check(request.object)),
        );

        let unreadable: BTreeSet<Path> = new
            .misfits
            .wrong_types
            .iter()
            .map(|fault| fault.path.clone())
            .collect();
        let mut is_new = new_since(old.iter().flat_map(|old| &old.misfits.wrong_types));
        verdict.refusals.extend(
            new.misfits
                .wrong_types
                .into_iter()
                .filter(|fault| is_new(fault)),
        );

        for (severity, mut fault) in faults.found {
            // No old manifest has a carried field, so leniency there would only be a way around the rule.
            let lenient = match converter {
                Some(converter) => converter.carrier(&fault.path).is_none(),
                None => request.from_controller && !self.is_carried(&fault.path),
            };
            if let Some(converter) = converter {
                fault.path = converter.old_path(fault.path, request.object);
            }
            match severity {
                _ if lies_within(&fault.path, &unreadable) => {}
                Severity::Refuse => verdict.refusals.push(fault),
                Severity::RefuseOrWarn if !lenient => verdict.refusals.push(fault),
                Severity::RefuseOrWarn | Severity::Warn => verdict.warnings.push(fault),
            }
        }
        verdict
    }

    fn is_carried(&self, path: &Path) -> bool {
        self.converters()
            .all(|converter| converter.carrier(path).is_some())
    }
}

/// A field of the wrong type reads as missing, and that is not worth saying twice.
fn lies_within(path: &Path, places: &BTreeSet<Path>) -> bool {
    let text = path.as_str();
    let ancestors = text.match_indices(['.', '[']).map(|(end, _)| &text[..end]);
    !places.is_empty()
        && ancestors
            .chain([text])
            .any(|place| places.contains(&Path::new(place)))
}
