//! Checks that the API server shows each copy as its original calls for.

use super::{
    copier::Copier,
    digests::Digests,
    records::{Copies, CopyRecord},
    wanted::CopyRules,
};
use crate::{
    api::concurrently,
    difference,
    error::{CopyError, Error, NotReadyError},
    object::{Key, generation, group_of, is_terminating, resource_version, uid, without_metadata},
    objects::Objects,
    owners::owner_keys,
    translate::copied_fields,
    wait,
};
use serde_json::Value;
use std::{collections::BTreeSet, time::Duration};

/// How many objects of each kind are read at each version, while writers wait for the unlock.
const SAMPLE_SIZE: usize = 3;
/// How many objects are verified between two reports of progress.
const BATCH_SIZE: usize = 500;

impl Copier<'_> {
    /// Compares every copy with its original, and records the digests of what the server shows.
    pub(crate) async fn verify(&self, source: &Objects, copies: &mut Copies) -> Result<(), Error> {
        let mut differences = Vec::new();
        let mut unseen: BTreeSet<&Key> = source.packed().keys().collect();

        let mut check = |copy: Value| {
            let key = Key::of(&copy);
            let known = source.get(&key).zip(copies.get(&key));
            let Some((original, record)) = known else {
                differences.push(format!("{key} is extra"));
                return;
            };
            let version = &self.state.work_version;
            differences.extend(self.difference(&original, &copy, version, source, copies));

            let record = CopyRecord {
                digests: Digests::of(&copy, self.group),
                ..record.clone()
            };
            unseen.remove(&key);
            copies.set(key, Some(record));
            if unseen.len().is_multiple_of(BATCH_SIZE) {
                let done = source.len() - unseen.len();
                self.console.advance("Verifying", done, source.len());
            }
        };
        for kind in &self.state.work_kinds() {
            self.migrator.list(kind, &mut check).await?;
        }

        differences.extend(unseen.iter().map(|key| format!("{key} is missing")));
        ensure_none(differences)
    }

    /// Waits until clients get the copies at each of the source's versions, and checks a few.
    pub(crate) async fn verify_sample(
        &self,
        source: &Objects,
        copies: &Copies,
        timeout: Duration,
    ) -> Result<(), Error> {
        let mut checks = Vec::new();
        for kind in &self.state.source.kinds {
            let records = copies.records().iter();
            let records = records.filter(|(key, _)| key.kind == kind.kind);
            for (key, record) in records.take(SAMPLE_SIZE) {
                let Some(original) = source.get(key) else {
                    continue;
                };
                let translator = self.translators.for_object(&original)?;
                for version in self.state.source.versions() {
                    if translator.serves(version) {
                        let url = kind.at_version(version).object_url(&original);
                        checks.push((original.clone(), record, version, url));
                    }
                }
            }
        }

        let checks = checks.iter().map(async |(original, record, version, url)| {
            let read = async || self.read_copy(url, record).await;
            let copy = wait::until(timeout, "the CRDs to answer", read).await?;
            Ok(self.difference(original, &copy, version, source, copies))
        });
        ensure_none(concurrently(checks).await?.into_iter().flatten().collect())
    }

    async fn read_copy(&self, url: &str, record: &CopyRecord) -> Result<Value, Error> {
        let shown = self.migrator.get_or_null(url).await?;
        if uid(&shown) != record.uid || resource_version(&shown) != record.resource_version {
            let url = url.to_owned();
            return Err(NotReadyError::NotTheCopy { url }.into());
        }
        Ok(shown)
    }

    /// Says how `copy`, which was read at `version`, is not what `original` calls for.
    fn difference(
        &self,
        original: &Value,
        copy: &Value,
        version: &str,
        source: &Objects,
        copies: &Copies,
    ) -> Option<String> {
        match self.differing_paths(original, copy, version, source, copies) {
            Ok(paths) if paths.is_empty() => None,
            Ok(paths) => Some(format!("{} at {}", Key::of(original), paths.join(", "))),
            Err(error) => Some(error.to_string()),
        }
    }

    fn differing_paths(
        &self,
        original: &Value,
        copy: &Value,
        version: &str,
        source: &Objects,
        copies: &Copies,
    ) -> Result<Vec<String>, Error> {
        // Dropped fields were looked for when the copy was written.
        let rules = CopyRules {
            may_drop_fields: true,
            ..self.rules()
        };
        let mut wanted = rules.wanted(original, source, copies)?.object;
        if version != self.state.work_version {
            let translator = self.translators.for_object(original)?;
            wanted = translator.convert(&wanted, version)?;
        }
        let expected = self.comparable(&wanted, copies);
        let mut actual = self.comparable(copy, copies);
        // A kind may have a default status, which the API server shows in place of none.
        if expected["status"].is_null() {
            actual["status"] = Value::Null;
        }

        // Plain CRDs may have defaults that we do not know of, so there only losses count.
        let mut paths = if self.state.has_operator {
            difference::changed(&expected, &actual)
        } else {
            difference::lost(&expected, &actual)
        };
        if is_terminating(&wanted) != is_terminating(copy) {
            paths.push("metadata.deletionTimestamp".to_owned());
        }
        if generation(copy) < generation(&wanted) {
            paths.push("metadata.generation".to_owned());
        }
        Ok(paths)
    }

    /// What a copy on this route has in common with the wanted one.
    fn comparable(&self, object: &Value, copies: &Copies) -> Value {
        if self.state.through_etcd {
            return without_metadata(object, &["resourceVersion", "selfLink"]);
        }

        // A reference to an owner that is gone may name either the original or its former copy.
        let has_owner = |reference: &Value| {
            let keys = owner_keys(reference, object);
            let mut records = keys.iter().filter_map(|key| copies.get(key));
            group_of(reference) != self.group
                || records.any(|record| reference["uid"] == record.uid)
        };
        let mut fields = copied_fields(object);
        if let Some(Value::Array(references)) = fields["metadata"].get_mut("ownerReferences") {
            references.retain(has_owner);
        }
        fields
    }
}

fn ensure_none(differences: Vec<String>) -> Result<(), Error> {
    if differences.is_empty() {
        return Ok(());
    }
    Err(CopyError::Mismatch { differences }.into())
}
