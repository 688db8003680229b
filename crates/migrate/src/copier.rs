//! Makes the copies match the source, whatever they are now, and verifies that they do.

use crate::{
    api::{Api, concurrently, ignore_not_found},
    console::Console,
    difference,
    error::{CopyError, Error},
    names::{original_creation_time_key, original_uid_key},
    object::{
        Key, finalizers, is_terminating, name, namespace, original_uid, resource_version, text,
        uid, without,
    },
    objects::Objects,
    owners::{OwnerAction, OwnerActions, owners_in_group},
    state::State,
    translate::{Translators, copied_fields},
};
use kube::api::PropagationPolicy;
use serde_json::{Value, json};
use slipway_apply::Resource;
use std::collections::BTreeSet;

/// One pass writes the copies, one closes cycles of owners, and the rest allow for lost responses.
const MAX_PASSES: usize = 6;
/// How many objects are written between two lines of progress.
const BATCH_SIZE: usize = 500;

/// Writes and verifies the copies. The write lock must be in place.
pub(crate) struct Copier<'a> {
    pub(crate) admin: &'a Api,
    pub(crate) migrator: &'a Api,
    pub(crate) console: &'a dyn Console,
    pub(crate) group: &'a str,
    pub(crate) translators: &'a Translators<'a>,
    pub(crate) state: &'a State,
}

impl Copier<'_> {
    /// The copies that an earlier run has left.
    pub(crate) async fn list_copies(&self) -> Result<Objects, Error> {
        let mut copies = Objects::default();
        for kind in &self.state.work_kinds() {
            self.migrator
                .list(kind, |copy| copies.insert(&without_managed_fields(copy)))
                .await?;
        }
        Ok(copies)
    }

    /// Creates, updates and deletes copies until a whole pass has nothing to write.
    ///
    /// `copies` must be what the server has, and is kept so. It need not be read again, since
    /// nobody else passes the lock.
    pub(crate) async fn sync(&self, source: &Objects, copies: &mut Objects) -> Result<(), Error> {
        self.delete_stale(source, copies).await?;

        let levels = owners_first(source, self.group);
        for _ in 0..MAX_PASSES {
            let wrote_any = self.write_pass(&levels, source, copies).await?;
            if !wrote_any {
                return Ok(());
            }
        }
        Err(CopyError::Unstable.into())
    }

    /// Compares what the API server shows at `version` with what the source calls for.
    pub(crate) async fn verify(
        &self,
        source: &Objects,
        copies: &Objects,
        version: &str,
    ) -> Result<(), Error> {
        let actions = self.owner_actions(source, copies);
        let mut differences = Vec::new();
        let mut unseen: BTreeSet<&Key> = source.packed().keys().collect();

        let mut check = |copy: Value| {
            let key = Key::of(&copy);
            let original = match source.get(&key) {
                Some(original) if unseen.remove(&key) => original,
                _ => {
                    differences.push(format!("{key} is extra"));
                    return;
                }
            };
            match self.differing_paths(&original, &copy, &actions, version) {
                Ok(paths) if paths.is_empty() => {}
                Ok(paths) => differences.push(format!("{key} at {}", paths.join(", "))),
                Err(error) => differences.push(error.to_string()),
            }
        };
        for kind in &self.state.source.kinds {
            self.admin
                .list(&kind.at_version(version), &mut check)
                .await?;
        }

        for key in unseen {
            differences.push(format!("{key} is missing"));
        }
        if differences.is_empty() {
            Ok(())
        } else {
            Err(CopyError::Mismatch { differences }.into())
        }
    }

    fn differing_paths(
        &self,
        original: &Value,
        copy: &Value,
        actions: &OwnerActions,
        version: &str,
    ) -> Result<Vec<String>, Error> {
        let translator = self.translators.for_object(original)?;
        let expected = translator.convert(&self.wanted_copy(original, actions)?, version)?;
        let actual = copied_fields(copy);

        // Plain CRDs may have defaults that we do not know of, so there only losses count.
        let mut paths = if self.state.has_operator {
            difference::changed(&expected, &actual)
        } else {
            difference::lost(&expected, &actual)
        };
        if is_terminating(original) != is_terminating(copy) {
            paths.push("metadata.deletionTimestamp".to_owned());
        }
        Ok(paths)
    }

    /// Deletes the copies whose originals are gone.
    async fn delete_stale(&self, source: &Objects, copies: &mut Objects) -> Result<(), Error> {
        let stale: Vec<Key> = copies
            .packed()
            .iter()
            .filter(|(key, copy)| source.original_of(key, copy).is_none())
            .map(|(key, _)| key.clone())
            .collect();
        let deletions = stale
            .iter()
            .filter_map(|key| copies.remove(key))
            .map(|copy| self.delete_copy(copy));
        concurrently(deletions).await?;
        Ok(())
    }

    /// Removes the copy's finalizers first. The original's have run, and must not run twice.
    async fn delete_copy(&self, copy: Value) -> Result<(), Error> {
        if original_uid(&copy, self.group).is_none() {
            let object = Key::of(&copy).to_string();
            return Err(CopyError::ForeignObject { object }.into());
        }
        let url = self.translators.for_object(&copy)?.target.object_url(&copy);
        let patch = json!({"metadata": {"finalizers": null}});
        ignore_not_found(self.migrator.patch(&url, &patch).await)?;
        self.migrator.delete(&url).await
    }

    /// Brings each copy up to date once, and returns whether any needed a write.
    async fn write_pass(
        &self,
        levels: &[Vec<Key>],
        source: &Objects,
        copies: &mut Objects,
    ) -> Result<bool, Error> {
        let mut wrote_any = false;
        let mut done = 0;
        for level in levels {
            // The level before has just given this level's owners their UIDs.
            let actions = self.owner_actions(source, copies);
            for batch in level.chunks(BATCH_SIZE) {
                let writes = batch.iter().filter_map(|key| {
                    let original = source.get(key)?;
                    Some(self.sync_one(original, copies.get(key), &actions))
                });
                let results = concurrently(writes).await?;
                let written: Vec<Value> = results.into_iter().flatten().collect();

                done += batch.len();
                if !written.is_empty() && source.len() > BATCH_SIZE {
                    self.console
                        .progress(&format!("  {done} of {}", source.len()));
                }
                for copy in &written {
                    copies.insert(copy);
                    wrote_any = true;
                }
            }
        }
        Ok(wrote_any)
    }

    /// What the copies' own references become. None may name the staging version, which will be
    /// removed, or an owner that has no copy yet.
    fn owner_actions(&self, source: &Objects, copies: &Objects) -> OwnerActions {
        if self.state.uses_staging_version() {
            return OwnerActions::for_all(self.group, source, OwnerAction::Park);
        }
        let mut actions = OwnerActions::new(self.group);
        for (key, original) in source.packed() {
            let action = match copies.packed().get(key) {
                Some(copy) => OwnerAction::point(&self.state.work_version, &copy.uid),
                None => OwnerAction::Remove,
            };
            actions.insert(&original.uid, action);
        }
        actions
    }

    fn wanted_copy(&self, original: &Value, actions: &OwnerActions) -> Result<Value, Error> {
        let mut copy = self.translators.for_object(original)?.copy(original)?;

        // An object that has been migrated before keeps its first creation time, and so its place
        // in any order by age.
        let time_key = original_creation_time_key(self.group);
        let creation_time = original["metadata"]["annotations"]
            .get(&time_key)
            .unwrap_or(&original["metadata"]["creationTimestamp"]);

        let annotations = &mut copy["metadata"]["annotations"];
        annotations[original_uid_key(self.group)] = json!(uid(original));
        annotations[time_key] = json!(text(creation_time));

        actions.apply(&mut copy);
        Ok(copy)
    }

    /// Returns the copy as it is afterwards, or `None` if it needed no write.
    async fn sync_one(
        &self,
        original: Value,
        existing: Option<Value>,
        actions: &OwnerActions,
    ) -> Result<Option<Value>, Error> {
        let kind = &self.translators.for_object(&original)?.target;
        let wanted = self.wanted_copy(&original, actions)?;

        let result = self
            .write_copy(kind, wanted, existing.as_ref(), is_terminating(&original))
            .await;
        let result = match result {
            // A retried write has conflicted with its own first attempt.
            Err(error) if error.code() == Some(409) => self.read_back(kind, &original).await,
            result => result,
        };
        let copy = result.map_err(|error| CopyError::Write {
            object: Key::of(&original).to_string(),
            cause: Box::new(error),
        })?;

        match existing {
            Some(existing) if resource_version(&existing) == resource_version(&copy) => Ok(None),
            _ => Ok(Some(without_managed_fields(copy))),
        }
    }

    /// Writes the object, then its status, and then starts its deletion, each only if needed.
    async fn write_copy(
        &self,
        kind: &Resource,
        mut wanted: Value,
        existing: Option<&Value>,
        must_terminate: bool,
    ) -> Result<Value, Error> {
        let url = kind.object_url(&wanted);
        let mut copy = match existing {
            None => {
                let collection = kind.collection_url(namespace(&wanted));
                self.migrator.create(&collection, &wanted).await?
            }
            Some(existing) if is_main_resource_equal(kind, existing, &wanted) => existing.clone(),
            Some(existing) => {
                wanted["metadata"]["resourceVersion"] = json!(resource_version(existing));
                self.migrator.replace(&url, &wanted).await?
            }
        };

        if kind.has_subresource("status") && copy["status"] != wanted["status"] {
            copy["status"] = wanted.get("status").cloned().unwrap_or(json!({}));
            copy = self
                .migrator
                .replace(&format!("{url}/status"), &without_managed_fields(copy))
                .await?;
        }

        if must_terminate && !is_terminating(&copy) {
            if finalizers(&copy).is_empty() {
                let name = name(&copy).to_owned();
                return Err(CopyError::AboutToVanish { name }.into());
            }
            let policy = policy_that_keeps_finalizers(&copy);
            self.migrator.delete_with(&url, policy).await?;
            copy = self.read_back(kind, &copy).await?;
        }
        Ok(copy)
    }

    async fn read_back(&self, kind: &Resource, object: &Value) -> Result<Value, Error> {
        let copy = self.migrator.get(&kind.object_url(object)).await?;
        copy.ok_or(Error::Copy(CopyError::Vanished))
    }
}

/// Whether the two agree in all that a write to the main resource can change.
fn is_main_resource_equal(kind: &Resource, existing: &Value, wanted: &Value) -> bool {
    let ignored: &[&str] = if kind.has_subresource("status") {
        &["status"]
    } else {
        &[]
    };
    without(&copied_fields(existing), ignored) == without(wanted, ignored)
}

/// Deleting with any other policy would add or remove one of the garbage collector's finalizers.
fn policy_that_keeps_finalizers(object: &Value) -> PropagationPolicy {
    let finalizers = finalizers(object);
    if finalizers.contains(&json!("orphan")) {
        PropagationPolicy::Orphan
    } else if finalizers.contains(&json!("foregroundDeletion")) {
        PropagationPolicy::Foreground
    } else {
        PropagationPolicy::Background
    }
}

/// Drops `managedFields` to save memory. The server keeps them when an update omits them.
fn without_managed_fields(mut copy: Value) -> Value {
    if let Some(metadata) = copy["metadata"].as_object_mut() {
        metadata.remove("managedFields");
    }
    copy
}

/// An object's place in the graph of owners.
struct OwnerNode {
    key: Key,
    uid: String,
    owner_uids: Vec<String>,
}

/// Sorts the objects into levels, so that each comes after its owners. Objects in a cycle of
/// owners, and their dependents, make up the last level.
fn owners_first(objects: &Objects, group: &str) -> Vec<Vec<Key>> {
    let mut remaining = Vec::new();
    for object in objects.values() {
        let owner_uids = owners_in_group(&object, group)
            .iter()
            .map(|reference| text(&reference["uid"]).to_owned())
            .collect();
        remaining.push(OwnerNode {
            key: Key::of(&object),
            uid: uid(&object).to_owned(),
            owner_uids,
        });
    }

    let mut levels = Vec::new();
    while !remaining.is_empty() {
        let unplaced: BTreeSet<String> = remaining.iter().map(|node| node.uid.clone()).collect();
        let mut level: Vec<OwnerNode> = remaining
            .extract_if(.., |node| {
                node.owner_uids.iter().all(|uid| !unplaced.contains(uid))
            })
            .collect();
        if level.is_empty() {
            level = std::mem::take(&mut remaining);
        }
        levels.push(level.into_iter().map(|node| node.key).collect());
    }
    levels
}

#[cfg(test)]
mod tests {
    use super::*;

    fn owned(name: &str, owner: &str) -> Value {
        let references = json!([{"apiVersion": "g/v", "uid": owner}]);
        json!({"metadata": {"name": name, "uid": name, "ownerReferences": references}})
    }

    #[test]
    fn owners_come_first_and_a_cycle_comes_last() {
        let objects = [
            owned("a", "b"),
            owned("b", "c"),
            owned("c", "gone"),
            owned("x", "y"),
            owned("y", "x"),
        ];
        let levels = owners_first(&objects.into_iter().collect(), "g");

        let names: Vec<String> = levels
            .iter()
            .map(|keys| keys.iter().map(ToString::to_string).collect())
            .collect();
        assert_eq!(names, [" c", " b", " a", " x y"]);
    }
}
