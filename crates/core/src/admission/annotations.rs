//! Guards the annotations that conversion depends on.

use super::{Request, Verdict};
use crate::{
    Fault, Kind, Path,
    conversion::{Carried, Document, MAX_ANNOTATION_BYTES},
    kind::Version,
};
use serde_json::Value;

impl Kind {
    pub(super) fn check_annotations(&self, version: &Version, request: Request<'_>) -> Verdict {
        let mut verdict = Verdict::default();
        let edit = |key: &str| {
            let new = annotation(request.object, key);
            let old = request.stored.and_then(|old| annotation(old, key));
            (new != old).then_some(new)
        };
        let (riding, at_home) = self.carried_at(version);
        for carried in riding {
            let path = || Path::annotation(&carried.annotation);
            let field = &carried.path;
            match edit(&carried.annotation) {
                Some(Some(text)) if carried.decode(text).is_none() => {
                    verdict.refusals.push(Fault::invalid(
                        path(),
                        text,
                        format!("must be JSON that fits {field}"),
                    ));
                }
                Some(None) => {
                    let detail = format!(
                        "removing it clears {field}, which {} has no place for",
                        version.name
                    );
                    verdict.warnings.push(Fault::notice(path(), detail));
                }
                _ => {}
            }
        }
        for carried in at_home
            .iter()
            .filter(|carried| matches!(edit(&carried.annotation), Some(Some(_))))
        {
            let detail = format!(
                "has no effect at {}; set {} itself",
                version.name, carried.path
            );
            verdict
                .warnings
                .push(Fault::notice(Path::annotation(&carried.annotation), detail));
        }
        if version.converter.is_none() {
            for spelling in self
                .spellings()
                .filter(|spelling| edit(&spelling.annotation) == Some(None))
            {
                let detail = format!(
                    "removing it renames {} to {} for older clients",
                    spelling.other, spelling.usual
                );
                verdict.warnings.push(Fault::notice(
                    Path::annotation(&spelling.annotation),
                    detail,
                ));
            }
        }
        if !self.has_room(request.object)
            && request.stored.is_none_or(|stored| self.has_room(stored))
        {
            let detail = format!(
                "with the fields that other API versions carry here, they may total at most {MAX_ANNOTATION_BYTES} bytes"
            );
            verdict
                .refusals
                .push(Fault::too_long(Path::new("metadata.annotations"), detail));
        }
        verdict
    }

    /// The fields that ride in annotations at this version, and those that only this version has a place for.
    fn carried_at<'a>(&'a self, version: &'a Version) -> (Vec<&'a Carried>, Vec<&'a Carried>) {
        match &version.converter {
            Some(converter) => (
                converter.only_in_new.iter().collect(),
                converter.only_in_old.iter().collect(),
            ),
            None => {
                let riding = self
                    .converters()
                    .flat_map(|converter| &converter.only_in_old);
                (
                    riding.collect(),
                    self.converters()
                        .flat_map(|converter| &converter.only_in_new)
                        .collect(),
                )
            }
        }
    }

    /// Whether the object can be shown whole at every version.
    fn has_room(&self, object: &Value) -> bool {
        // What is carried takes no more room than it did in the object, apart from its key.
        let fits_at = |to| {
            self.convert_document(&mut Document::from(object), to)
                .unwrap_or(true)
        };
        most_json_bytes(object) < MAX_ANNOTATION_BYTES / 2 || self.versions().all(fits_at)
    }
}

/// No less than the length of its text, and far cheaper to find.
fn most_json_bytes(value: &Value) -> usize {
    const ESCAPE: usize = r"\u0000".len();
    let escaped = |text: &str| -> usize {
        text.bytes()
            .map(|it| {
                if it < b' ' || it == b'"' || it == b'\\' {
                    ESCAPE
                } else {
                    1
                }
            })
            .sum()
    };
    const SCALAR_AND_PUNCTUATION: usize = 32;
    SCALAR_AND_PUNCTUATION
        + match value {
            Value::String(text) => escaped(text),
            Value::Array(items) => items.iter().map(most_json_bytes).sum(),
            Value::Object(fields) => fields
                .iter()
                .map(|(name, it)| escaped(name) + most_json_bytes(it))
                .sum(),
            _ => 0,
        }
}

fn annotation<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    object["metadata"]["annotations"][key].as_str()
}
