//! Makes the copies what the source is, from whatever they are now.

use super::Run;
use crate::{
    Error,
    api::{all, found},
    difference::{changed, lost},
    error::listed,
    object::{
        Key, Resource, annotation_key, is_terminating, items, name, namespace, original_uid, text,
        uid, without,
    },
    objects::{Objects, Packed},
    owners::{Fate, Fates, owners_in},
    translate::carried_metadata,
};
use serde_json::{Value, json};
use std::collections::BTreeSet;

/// One to write, one to close cycles of owners, and a few for lost replies.
const PASSES: usize = 6;
const PROGRESS_EVERY: usize = 500;

impl Run<'_> {
    /// Writes until a whole pass has nothing to write. Only we can write the copies, so `copies` stays what the server has.
    pub(super) async fn mirror(&self, source: &Objects, copies: &mut Objects) -> Result<(), Error> {
        self.check_drops(source)?;
        let is_stale = |(key, copy): &(&Key, &Packed)| {
            source
                .packed()
                .get(key)
                .is_none_or(|it| copy.original_uid.as_ref() != Some(&it.uid))
        };
        let stale = Vec::from_iter(
            copies
                .packed()
                .iter()
                .filter(is_stale)
                .map(|(key, _)| key.clone()),
        );
        all(stale
            .iter()
            .filter_map(|key| copies.remove(key))
            .map(|copy| self.remove(copy)))
        .await?;

        let generations = owners_first(source, &self.migration.group);
        for _ in 0..PASSES {
            let mut is_settled = true;
            let mut done = 0;
            for generation in &generations {
                let fates = self.fates_in_copies(source, copies);
                for batch in generation.chunks(PROGRESS_EVERY) {
                    let writes = batch.iter().filter_map(|key| {
                        Some(self.write(source.get(key)?, copies.get(key), &fates))
                    });
                    let written = Vec::from_iter(all(writes).await?.into_iter().flatten());
                    done += batch.len();
                    if !written.is_empty() && source.len() > PROGRESS_EVERY {
                        self.migration.say(format!("  {done} of {}", source.len()));
                    }
                    is_settled &= written.is_empty();
                    written.iter().for_each(|copy| copies.insert(copy));
                }
            }
            if is_settled {
                return Ok(());
            }
        }
        Err(Error::Mismatch(
            "they keep changing; does another admission webhook rewrite them?".to_owned(),
        ))
    }

    /// Compares what the API server shows at `version` with what the source calls for.
    pub(super) async fn verify(
        &self,
        source: &Objects,
        copies: &Objects,
        version: &str,
    ) -> Result<(), Error> {
        let fates = self.fates_in_copies(source, copies);
        let mut faults = Vec::new();
        let mut unseen = BTreeSet::from_iter(source.packed().keys());
        let mut check = |copy: Value| {
            let key = Key::of(&copy);
            let paths = source
                .get(&key)
                .filter(|_| unseen.remove(&key))
                .map(|it| self.differences(&it, &copy, &fates, version));
            faults.extend(match paths {
                None => Some(format!("{key} is extra")),
                Some(Ok(paths)) => {
                    (!paths.is_empty()).then(|| format!("{key} at {}", paths.join(", ")))
                }
                Some(Err(error)) => Some(error.to_string()),
            });
        };
        for kind in &self.state.source.kinds {
            self.migration
                .admin
                .list(&kind.at(version), &mut check)
                .await?;
        }
        faults.extend(unseen.iter().map(|key| format!("{key} is missing")));
        if faults.is_empty() {
            Ok(())
        } else {
            Err(Error::Mismatch(listed(faults)))
        }
    }

    fn differences(
        &self,
        object: &Value,
        copy: &Value,
        fates: &Fates,
        version: &str,
    ) -> Result<Vec<String>, Error> {
        let expected = self
            .translators
            .of(object)?
            .convert(&self.wanted(object, fates)?, version)?;
        let actual = carried(copy);
        // Somebody else's CRDs may have defaults.
        let mut paths = if self.state.has_operator {
            changed(&expected, &actual)
        } else {
            lost(&expected, &actual)
        };
        paths.extend(
            (is_terminating(object) != is_terminating(copy))
                .then(|| "metadata.deletionTimestamp".to_owned()),
        );
        Ok(paths)
    }

    /// No reference may name the staging version, which will not last. Nor may one name an owner that has no copy yet.
    fn fates_in_copies(&self, source: &Objects, copies: &Objects) -> Fates {
        let fate = |key| match copies.packed().get(key) {
            _ if self.state.is_staged() => Fate::Park,
            Some(copy) => Fate::Point {
                version: self.state.work_version.clone(),
                uid: copy.uid.clone(),
            },
            None => Fate::Drop,
        };
        self.migration.fates(
            source
                .packed()
                .iter()
                .map(|(key, object)| (&object.uid, fate(key))),
        )
    }

    fn wanted(&self, object: &Value, fates: &Fates) -> Result<Value, Error> {
        let mut copy = self.translators.of(object)?.copy(object)?;
        let [uid_key, time_key] = ["original-uid", "original-creation-time"]
            .map(|name| annotation_key(&self.migration.group, name));
        let (metadata, annotations) = (&object["metadata"], &mut copy["metadata"]["annotations"]);
        annotations[uid_key] = uid(object).into();
        // An object that has moved before keeps its first time, and so its place in orderings.
        annotations[&time_key] = text(
            metadata["annotations"]
                .get(&time_key)
                .unwrap_or(&metadata["creationTimestamp"]),
        )
        .into();
        fates.apply(&mut copy);
        Ok(copy)
    }

    /// The copy as it is now, or `None` if it was right already.
    async fn write(
        &self,
        object: Value,
        copy: Option<Value>,
        fates: &Fates,
    ) -> Result<Option<Value>, Error> {
        let kind = &self.translators.of(&object)?.target;
        let written = match self
            .write_copy(
                kind,
                self.wanted(&object, fates)?,
                is_terminating(&object),
                copy.as_ref(),
            )
            .await
        {
            // A repeated write has met its own result.
            Err(error) if error.code() == Some(409) => self.read_back(kind, &object).await,
            written => written,
        };
        let written = written
            .map_err(|error| Error::Unfit(format!("cannot copy {}: {error}", Key::of(&object))))?;
        Ok(Some(without_field_owners(written))
            .filter(|it| copy.is_none_or(|copy| version_of(&copy) != version_of(it))))
    }

    async fn read_back(&self, kind: &Resource, object: &Value) -> Result<Value, Error> {
        let copy = self.migration.migrator.get(&kind.url_of(object)).await?;
        copy.ok_or_else(|| Error::Unfit("its copy has vanished".to_owned()))
    }

    async fn write_copy(
        &self,
        kind: &Resource,
        mut wanted: Value,
        must_terminate: bool,
        copy: Option<&Value>,
    ) -> Result<Value, Error> {
        let api = &self.migration.migrator;
        let url = kind.url_of(&wanted);
        let apart: &[&str] = if kind.has("status") { &["status"] } else { &[] };
        let mut copy = match copy {
            None => api.create(&kind.url(namespace(&wanted)), &wanted).await?,
            Some(copy) if without(&carried(copy), apart) == without(&wanted, apart) => copy.clone(),
            Some(copy) => {
                wanted["metadata"]["resourceVersion"] = version_of(copy).into();
                api.replace(&url, &wanted).await?
            }
        };
        if kind.has("status") && copy["status"] != wanted["status"] {
            copy["status"] = wanted.get("status").cloned().unwrap_or(json!({}));
            copy = api
                .replace(&format!("{url}/status"), &without_field_owners(copy))
                .await?;
        }
        if must_terminate && !is_terminating(&copy) {
            // Any other policy would add or remove one of the garbage collector's finalizers.
            let has = |finalizer: &str| {
                items(&copy["metadata"]["finalizers"])
                    .iter()
                    .any(|it| it == finalizer)
            };
            let policy = if has("orphan") {
                "Orphan"
            } else if has("foregroundDeletion") {
                "Foreground"
            } else {
                "Background"
            };
            if items(&copy["metadata"]["finalizers"]).is_empty() {
                return Err(Error::Unfit(format!(
                    "{} is about to vanish from the source; run this again",
                    name(&copy)
                )));
            }
            api.delete(&url, policy).await?;
            copy = self.read_back(kind, &copy).await?;
        }
        Ok(copy)
    }

    /// No finalizer may run, since the original's have.
    async fn remove(&self, copy: Value) -> Result<(), Error> {
        if original_uid(&copy, &self.migration.group).is_none() {
            return Err(Error::Unfit(format!(
                "the CRDs hold {}, which is no copy of ours; roll back",
                Key::of(&copy)
            )));
        }
        let copy = &copy;
        let api = &self.migration.migrator;
        let url = self.translators.of(copy)?.target.url_of(copy);
        found(
            api.patch(&url, &json!({"metadata": {"finalizers": null}}))
                .await,
        )?;
        api.delete(&url, "Background").await
    }
}

/// They are half of a copy's size. A write without them leaves them as they are.
pub(super) fn without_field_owners(mut copy: Value) -> Value {
    copy["metadata"]
        .as_object_mut()
        .map(|metadata| metadata.remove("managedFields"));
    copy
}

fn version_of(object: &Value) -> &str {
    text(&object["metadata"]["resourceVersion"])
}

/// The object without what its server added.
pub(super) fn carried(object: &Value) -> Value {
    let mut carried = without(object, &["metadata"]);
    carried["metadata"] = carried_metadata(object);
    carried
}

/// The objects in generations, each after its owners. Those that own each other come last.
fn owners_first(objects: &Objects, group: &str) -> Vec<Vec<Key>> {
    let owners = |object: &Value| {
        Vec::from_iter(
            owners_in(object, group)
                .iter()
                .map(|it| text(&it["uid"]).to_owned()),
        )
    };
    let mut rest = Vec::from_iter(
        objects
            .values()
            .map(|it| (Key::of(&it), uid(&it).to_owned(), owners(&it))),
    );
    let mut generations = Vec::new();
    while !rest.is_empty() {
        let waiting = BTreeSet::from_iter(rest.iter().map(|(_, uid, _)| uid.clone()));
        let free = Vec::from_iter(rest.extract_if(.., |(.., owners)| {
            owners.iter().all(|it| !waiting.contains(it))
        }));
        let generation = if free.is_empty() {
            std::mem::take(&mut rest)
        } else {
            free
        };
        generations.push(generation.into_iter().map(|(key, ..)| key).collect());
    }
    generations
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn owners_come_first_and_a_cycle_ends() {
        let objects = [("a", "b"), ("b", "c"), ("c", "gone"), ("x", "y"), ("y", "x")].map(|(name, owner)| {
            json!({"metadata": {"name": name, "uid": name, "ownerReferences": [{"apiVersion": "g/v", "uid": owner}]}})
        });
        let generations = owners_first(&Objects::from_iter(objects), "g");
        let names = generations
            .iter()
            .map(|keys| String::from_iter(keys.iter().map(ToString::to_string)));
        assert_eq!(Vec::from_iter(names), [" c", " b", " a", " x y"]);
    }
}
