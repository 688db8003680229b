//! Admission without a server: the webhooks' work, and the checks that the API server would add.

use super::{Request, Verdict};
use crate::{Fault, Kind, Path, conversion::MAX_ANNOTATION_BYTES, names};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::Deserialize;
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
            Ok(defaulted) => self.validate(Request::new(&defaulted, None)),
            Err(verdict) => verdict,
        };
        let mut sifted = object.clone();
        let unknown = version.schema.sift(&mut sifted).unknown_fields.into_iter().map(unknown_field);
        if version.converter.is_some() { &mut verdict.warnings } else { &mut verdict.refusals }.extend(unknown);
        verdict.refusals.extend(check_metadata(&ObjectMeta::deserialize(&sifted["metadata"]).unwrap_or_default()));
        verdict
    }

    /// Converts an object that no server has checked, or says what would be lost or misread.
    pub fn convert_offline(&self, object: &Value, to: &str) -> Result<Value, Vec<Fault>> {
        let version = self.admissible_version(object).map_err(|fault| vec![fault])?;
        let mut object = object.clone();
        let misfits = version.schema.sift(&mut object.clone());
        let mut faults = misfits.wrong_types;
        faults.extend(misfits.unknown_fields.into_iter().map(unknown_field));
        for spelling in version.converter.iter().flat_map(|converter| &converter.spellings) {
            spelling.settle(&mut object, None);
            faults.extend(spelling.check(&object));
        }
        faults.extend(self.check_annotations(version, Request::new(&object, None)).refusals);
        if !faults.is_empty() {
            return Err(faults);
        }
        self.convert(&object, to).map_err(|error| vec![Fault::invalid_unshown(Path::new("apiVersion"), error)])
    }
}

fn unknown_field(path: Path) -> Fault {
    Fault::notice(path, "unknown field, which the API server would drop")
}

fn check_metadata(metadata: &ObjectMeta) -> Vec<Fault> {
    let path = |name: &str| Path::new("metadata").field(name);
    let set = |text: &Option<String>| text.clone().filter(|text| !text.is_empty());
    let mut faults = Vec::from_iter(match (set(&metadata.name), set(&metadata.generate_name)) {
        (Some(name), _) => names::check_subdomain(path("name"), &name),
        (None, Some(prefix)) => names::check_name_prefix(path("generateName"), &prefix),
        (None, None) => Some(Fault::required(path("name"), "set name or generateName")),
    });
    faults.extend(set(&metadata.namespace).and_then(|name| names::check_subdomain(path("namespace"), &name)));
    faults.extend(metadata.labels.iter().flat_map(|labels| names::check_labels(&path("labels"), labels)));
    if let Some(annotations) = &metadata.annotations {
        faults.extend(names::check_annotations(&path("annotations"), annotations));
        if annotations.iter().map(|(key, value)| key.len() + value.len()).sum::<usize>() > MAX_ANNOTATION_BYTES {
            let detail = format!("they may total at most {MAX_ANNOTATION_BYTES} bytes");
            faults.push(Fault::too_long(path("annotations"), detail));
        }
    }
    faults
}
