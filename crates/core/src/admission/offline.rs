//! Admission without a server: the webhooks' work, and the checks that the API server would add.

use super::{Request, Verdict, metadata::check_metadata};
use crate::{
    Fault, Kind, Path,
    conversion::Document,
    schema::{Schema, Shape},
};
use serde_json::Value;

impl Kind {
    /// What creating the object would be refused or warned for.
    ///
    /// An unknown field is a refusal at the stored version, and a warning at older ones.
    pub fn validate_offline(&self, object: &Value) -> Verdict {
        let version = match self.admissible_version(object) {
            Ok(version) => version,
            Err(fault) => return fault.into(),
        };
        let mut verdict = match self.mutate(Request::new(object, None)) {
            Ok(defaulted) => {
                let mut verdict = self.validate(Request::new(&defaulted, None));
                verdict
                    .refusals
                    .extend(check_metadata(&mut Document::from(&defaulted)));
                verdict
            }
            Err(verdict) => verdict,
        };
        let unknown = version
            .schema
            .sift(&mut object.clone())
            .unknown_fields
            .into_iter()
            .map(unknown_field);
        if version.converter.is_some() {
            &mut verdict.warnings
        } else {
            &mut verdict.refusals
        }
        .extend(unknown);
        verdict
    }

    /// Converts an object that no server has checked, without defaults. There is a result unless the verdict refuses.
    ///
    /// An unknown field is left out with a warning, as it could mean something else at the other version.
    pub fn convert_offline(&self, object: &Value, to: &str) -> (Option<Value>, Verdict) {
        let version = match self.admissible_version(object) {
            Ok(version) => version,
            Err(fault) => return (None, fault.into()),
        };
        let mut sifted = object.clone();
        version.schema.normalize(&mut sifted);
        let misfits = version.schema.sift(&mut sifted);
        let left_out = |path| Fault::notice(path, "unknown field, which is LEFT OUT of the output");
        let mut verdict = Verdict {
            refusals: misfits.wrong_types,
            warnings: misfits.unknown_fields.into_iter().map(left_out).collect(),
        };

        let mut object = object.clone();
        prune(&version.schema, &mut object);
        for spelling in version.spellings() {
            spelling.settle(&mut object, None);
            verdict.refusals.extend(spelling.check(&object));
        }
        let annotations = self.check_annotations(version, Request::new(&object, None));
        verdict.refusals.extend(annotations.refusals);
        verdict.warnings.extend(annotations.warnings);
        let converted = self.convert(&object, to);
        verdict.refusals.extend(
            converted
                .as_ref()
                .err()
                .map(|error| Fault::invalid_unshown(Path::new("apiVersion"), error)),
        );
        (converted.ok().filter(|_| verdict.is_allowed()), verdict)
    }
}

/// Removes unknown fields only. Sifting would take the nulls too, and in a manifest a null can mean "delete this".
fn prune(schema: &Schema, value: &mut Value) {
    match (&schema.shape, value) {
        (Shape::List(schema), Value::Array(items)) => {
            items.iter_mut().for_each(|item| prune(schema, item))
        }
        (Shape::Map(schema), Value::Object(entries)) => {
            entries.values_mut().for_each(|entry| prune(schema, entry))
        }
        (Shape::Struct(fields), Value::Object(entries)) => {
            entries.retain(|name, entry| {
                fields
                    .get(name)
                    .inspect(|schema| prune(schema, entry))
                    .is_some()
            });
        }
        _ => {}
    }
}

fn unknown_field(path: Path) -> Fault {
    Fault::notice(path, "unknown field, which the API server would drop")
}
