//! Looks after the annotations in which computed steps and list steps keep their originals.

use super::{request::Request, verdict::Verdict};
use crate::{Fault, Kind, Path, versions::Version};
use serde_json::{Value, json};

impl Kind {
    /// Brings the annotations up to date with the write.
    ///
    /// An original whose field was edited is dropped, or it would come back after a second edit.
    /// The list items are recorded as they are now, or a series of small edits would make one
    /// unrecognizable.
    pub(super) fn refresh_originals(&self, version: &Version, object: &mut Value) {
        // One that is malformed stays, so that validation can refuse it.
        let originals = self.originals(object);
        let keys: Vec<String> = originals
            .filter(|(_, is_well_formed)| *is_well_formed)
            .map(|(key, _)| key.to_owned())
            .collect();
        if keys.is_empty() {
            return;
        }

        // Without room, an original would seem outdated. Validation refuses that.
        let Some(refreshed) = self.through_all_versions(version, object) else {
            return;
        };
        for key in keys {
            match annotation(&refreshed, &key) {
                Some(text) => object["metadata"]["annotations"][key] = json!(text),
                None => {
                    if let Some(annotations) = object["metadata"]["annotations"].as_object_mut() {
                        annotations.remove(&key);
                    }
                }
            }
        }
    }

    /// Refuses an annotation that conversion could not use, and warns if the request removes one
    /// that still holds data.
    pub(super) fn check_originals(&self, version: &Version, request: Request<'_>) -> Verdict {
        let mut verdict = Verdict::default();
        let stored = request.stored.unwrap_or(&Value::Null);

        for (key, is_well_formed) in self.originals(request.object) {
            if !is_well_formed && annotation(request.object, key) != annotation(stored, key) {
                let detail = "must stay as conversion wrote it; \
                              change the field itself, at the version that has it";
                verdict
                    .refusals
                    .push(Fault::invalid_unshown(Path::annotation(key), detail));
            }
        }

        for (key, _) in self.originals(stored) {
            if annotation(request.object, key).is_none()
                && let Some(text) = annotation(stored, key)
                && self.is_still_needed(version, request.object, key, text)
            {
                let detail = format!(
                    "removing it loses data that {} has no place for",
                    version.name
                );
                verdict
                    .warnings
                    .push(Fault::notice(Path::annotation(key), detail));
            }
        }
        verdict
    }

    /// The keys of the object's annotations that keep originals, and whether each is well formed.
    pub(crate) fn originals<'a>(
        &'a self,
        object: &'a Value,
    ) -> impl Iterator<Item = (&'a str, bool)> {
        let annotations = object["metadata"]["annotations"].as_object();
        annotations.into_iter().flatten().filter_map(|(key, text)| {
            let text = text.as_str()?;
            let answers = self.versions.converters();
            let answers = answers.filter_map(|converter| converter.is_well_formed(key, text));
            Some((key.as_str(), answers.max()?))
        })
    }

    fn is_still_needed(&self, version: &Version, object: &Value, key: &str, text: &str) -> bool {
        if !object["metadata"].is_object() {
            return false;
        }
        let mut object = object.clone();
        object["metadata"]["annotations"] = json!({key: text});
        let refreshed = self.through_all_versions(version, &object);
        refreshed.is_none_or(|refreshed| annotation(&refreshed, key).is_some())
    }

    /// The object after a round trip to each version. `None` if the annotations lack room on the
    /// way.
    pub(super) fn through_all_versions(&self, version: &Version, object: &Value) -> Option<Value> {
        let mut object = object.clone();
        for to in self.versions().flat_map(|other| [other, &version.name]) {
            let (converted, report) = self.convert_with_report(&object, to).ok()?;
            if report.lacks_room {
                return None;
            }
            object = converted;
        }
        Some(object)
    }
}

pub(super) fn annotation<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    object["metadata"]["annotations"][key].as_str()
}
