//! Checks edits to the annotations that conversion depends on.

use super::{request::Request, verdict::Verdict};
use crate::{
    Fault, Kind, Path,
    conversion::{Document, MAX_ANNOTATION_BYTES, PreservedField},
    kind::Version,
};
use serde_json::Value;

/// What a request does to one annotation.
#[derive(PartialEq)]
enum Edit<'a> {
    Unchanged,
    Set(&'a str),
    Removed,
}

impl Kind {
    /// Refuses annotations that conversion could not use, and warns of surprising effects.
    pub(super) fn check_annotations(&self, version: &Version, request: Request<'_>) -> Verdict {
        let mut verdict = Verdict::default();

        for field in self.fields_missing_from(version) {
            let path = Path::annotation(&field.annotation);
            match edit(request, &field.annotation) {
                Edit::Set(text) if field.decode(text).is_none() => {
                    let detail = format!("must be JSON that fits {}", field.path);
                    verdict.refusals.push(Fault::invalid(path, text, detail));
                }
                Edit::Removed => {
                    let detail = format!(
                        "removing it clears {}, which {} has no place for",
                        field.path, version.name
                    );
                    verdict.warnings.push(Fault::notice(path, detail));
                }
                Edit::Set(_) | Edit::Unchanged => {}
            }
        }

        for field in self.fields_only_in(version) {
            if let Edit::Set(_) = edit(request, &field.annotation) {
                let path = Path::annotation(&field.annotation);
                let detail = format!(
                    "has no effect at {}; set {} itself",
                    version.name, field.path
                );
                verdict.warnings.push(Fault::notice(path, detail));
            }
        }

        if version.is_stored() {
            verdict.warnings.extend(self.check_spellings_kept(request));
        }
        verdict.refusals.extend(self.check_room(request));
        verdict
    }

    /// The fields that this version lacks, and so preserves in annotations.
    fn fields_missing_from<'a>(&'a self, version: &'a Version) -> Vec<&'a PreservedField> {
        match &version.converter {
            Some(converter) => converter.only_in_new.iter().collect(),
            None => self
                .converters()
                .flat_map(|converter| &converter.only_in_old)
                .collect(),
        }
    }

    /// The fields that this version has, and that another preserves in annotations.
    fn fields_only_in<'a>(&'a self, version: &'a Version) -> Vec<&'a PreservedField> {
        match &version.converter {
            Some(converter) => converter.only_in_old.iter().collect(),
            None => self
                .converters()
                .flat_map(|converter| &converter.only_in_new)
                .collect(),
        }
    }

    /// A warning for each spelling annotation that the request removes.
    fn check_spellings_kept(&self, request: Request<'_>) -> Vec<Fault> {
        let mut warnings = Vec::new();
        for spelling in self.spellings() {
            if edit(request, &spelling.annotation) == Edit::Removed {
                let path = Path::annotation(&spelling.annotation);
                let detail = format!(
                    "removing it renames {} to {} for older clients",
                    spelling.other, spelling.usual
                );
                warnings.push(Fault::notice(path, detail));
            }
        }
        warnings
    }

    /// Refuses an object whose annotations would be too large at some version, unless the stored
    /// object's already are.
    fn check_room(&self, request: Request<'_>) -> Option<Fault> {
        if self.has_room(request.object)
            || request.stored.is_some_and(|stored| !self.has_room(stored))
        {
            return None;
        }
        let detail = format!(
            "with the fields that other API versions carry here, \
             they may total at most {MAX_ANNOTATION_BYTES} bytes"
        );
        Some(Fault::too_long(Path::new("metadata.annotations"), detail))
    }

    /// Whether at every version the annotations have room for the fields that they must preserve.
    fn has_room(&self, object: &Value) -> bool {
        self.versions().all(|version| {
            let mut document = Document::Parsed(object.clone());
            self.convert_document(&mut document, version)
                .unwrap_or(true)
        })
    }
}

fn edit<'a>(request: Request<'a>, key: &str) -> Edit<'a> {
    let new = annotation(request.object, key);
    let old = request.stored.and_then(|stored| annotation(stored, key));
    match new {
        _ if new == old => Edit::Unchanged,
        Some(text) => Edit::Set(text),
        None => Edit::Removed,
    }
}

fn annotation<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    object["metadata"]["annotations"][key].as_str()
}
