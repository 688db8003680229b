//! Admission without a server: the webhooks' work, and the checks that the API server would add.

use super::{metadata::check_metadata, request::Request, verdict::Verdict};
use crate::{Fault, Kind, Path, versions::Version};
use serde_json::Value;

impl Kind {
    /// The refusals and warnings that creating the object would get.
    ///
    /// An unknown field is a warning at versions older than the stored one, and otherwise a refusal.
    pub fn validate_offline(&self, object: &Value) -> Verdict {
        let version = match self.admissible_version(object) {
            Ok(version) => version,
            Err(fault) => return fault.into(),
        };
        let mut verdict = match self.mutate(Request::new(object, None)) {
            Ok(defaulted) => {
                let mut verdict = self.validate(Request::new(&defaulted, None));
                verdict.refusals.extend(check_metadata(&defaulted));
                verdict
            }
            Err(verdict) => verdict,
        };

        for path in version.schema.violations(object).unknown_fields {
            let fault = Fault::notice(path, "unknown field, which the API server would drop");
            if version.is_older {
                verdict.warnings.push(fault);
            } else {
                verdict.refusals.push(fault);
            }
        }
        verdict
    }

    /// Converts an object that no server has checked, without applying defaults. There is a result
    /// unless the verdict refuses.
    ///
    /// An unknown field is left out with a warning, because it could mean something else at the
    /// other version. Nulls stay, because in a manifest a null can mean "delete this".
    pub fn convert_offline(&self, object: &Value, to: &str) -> (Option<Value>, Verdict) {
        let version = match self.admissible_version(object) {
            Ok(version) => version,
            Err(fault) => return (None, fault.into()),
        };
        let mut verdict = check_schema(version, object);

        let mut object = object.clone();
        version.schema.remove_unknown_fields(&mut object);
        for spelling in &version.spellings {
            spelling.remove_duplicate(&mut object, None);
            verdict.refusals.extend(spelling.check(&object));
        }

        let annotations = self.check_annotations(version, Request::new(&object, None));
        verdict.refusals.extend(annotations.refusals);
        verdict.warnings.extend(annotations.warnings);

        match self.convert_with_report(&object, to) {
            Ok((converted, report)) => {
                let unconverted = self.unconverted(version, &object, report);
                verdict
                    .warnings
                    .extend(unconverted.iter().map(|value| value.warning(to)));
                (verdict.is_allowed().then_some(converted), verdict)
            }
            Err(error) => {
                let fault = Fault::invalid_unshown(Path::new("apiVersion"), error);
                verdict.refusals.push(fault);
                (None, verdict)
            }
        }
    }
}

/// Refuses values of the wrong type, and warns of the unknown fields that conversion leaves out.
fn check_schema(version: &Version, object: &Value) -> Verdict {
    let mut object = object.clone();
    version.schema.normalize(&mut object);
    let violations = version.schema.prune(&mut object);

    let warnings = violations
        .unknown_fields
        .into_iter()
        .map(|path| Fault::notice(path, "unknown field, which is LEFT OUT of the output"));
    Verdict {
        refusals: violations.wrong_types,
        warnings: warnings.collect(),
    }
}
