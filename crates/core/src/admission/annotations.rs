//! Checks edits to the annotations that conversion depends on.

use super::{originals::annotation, request::Request, verdict::Verdict};
use crate::{
    Fault, Kind, Path,
    conversion::{MAX_ANNOTATION_BYTES, PreservedField},
    versions::Version,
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
        let mut verdict = self.check_originals(version, request);

        for field in self.fields_missing_from(version) {
            let path = Path::annotation(&field.annotation);
            match edit(request, &field.annotation) {
                Edit::Set(text) if !field.allows(text) => {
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

        if version.spellings.is_empty() {
            verdict.warnings.extend(self.check_spellings_kept(request));
        }
        verdict.refusals.extend(self.check_room(request));
        verdict
    }

    /// The fields that this version lacks, and so preserves in annotations.
    fn fields_missing_from(&self, version: &Version) -> Vec<&PreservedField> {
        let hops = self.versions.seen_from(version).into_iter();
        hops.flat_map(|hop| hop.edge.converter.only_in(hop.from.other()))
            .collect()
    }

    /// The fields that this version has, and that its neighbours preserve in annotations.
    fn fields_only_in(&self, version: &Version) -> Vec<&PreservedField> {
        let hops = self.versions.seen_from(version).into_iter();
        hops.filter(|hop| hop.edge.ends[hop.from] == version.index)
            .flat_map(|hop| hop.edge.converter.only_in(hop.from))
            .collect()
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
            "with the fields that other API versions keep here, \
             they may total at most {MAX_ANNOTATION_BYTES} bytes"
        );
        Some(Fault::too_long(Path::new("metadata.annotations"), detail))
    }

    /// Whether at every version the annotations have room for the fields that they must preserve.
    fn has_room(&self, object: &Value) -> bool {
        // The originals that it has here may need more room once they are written again.
        if self.originals(object).next().is_some()
            && let Some(version) = self.version_of(object)
        {
            return self.through_all_versions(version, object).is_some();
        }
        self.versions().all(|version| {
            let converted = self.convert_with_report(object, version);
            !converted.is_ok_and(|(_, report)| report.lacks_room)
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
