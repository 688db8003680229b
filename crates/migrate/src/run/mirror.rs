//! Makes the copies what the source is, from whatever they are now.

use super::Run;
use crate::{
    Error,
    api::{all, found},
    difference::{changed, lost},
    error::listed,
    object::{
        Key, Objects, Resource, annotation_key, is_terminating, items, name, namespace, original_uid, text, uid,
        without,
    },
    owners::{Fate, Fates, owners_in},
    translate::carried_metadata,
};
use serde_json::{Value, json};
use std::collections::HashSet;

/// One to write, one to close cycles of owners, and a few for lost replies.
const PASSES: usize = 6;
const PROGRESS_EVERY: usize = 500;

impl Run<'_> {
    /// Writes until a whole pass has nothing to write, and returns the copies.
    pub(super) async fn mirror(&self, source: &Objects) -> Result<Objects, Error> {
        self.check_drops(source)?;
        let group = &self.migration.group;
        for _ in 0..PASSES {
            let mut copies = self.migration.migrator.objects(&self.state.work_kinds()).await?;
            let is_stale = |key: &Key, copy: &mut Value| {
                source.get(key).map(uid) != Some(original_uid(copy, group).unwrap_or("-"))
            };
            let stale = Vec::from_iter(copies.extract_if(.., is_stale).map(|(_, copy)| copy));
            all(stale.iter().map(|copy| self.remove(copy))).await?;

            let (mut is_settled, mut done) = (stale.is_empty(), 0);
            for generation in owners_first(source, group) {
                let fates = self.fates_in_copies(source, &copies);
                for batch in generation.chunks(PROGRESS_EVERY) {
                    let written = all(batch.iter().map(|it| self.write(it, copies.get(&Key::of(it)), &fates))).await?;
                    let written = Vec::from_iter(written.into_iter().flatten());
                    done += batch.len();
                    if !written.is_empty() && source.len() > PROGRESS_EVERY {
                        self.migration.say(format!("  {done} of {}", source.len()));
                    }
                    is_settled &= written.is_empty();
                    copies.extend(written.into_iter().filter(Value::is_object).map(|copy| (Key::of(&copy), copy)));
                }
            }
            if is_settled {
                return Ok(copies);
            }
        }
        Err(Error::Mismatch("they keep changing; does another admission webhook rewrite them?".to_owned()))
    }

    /// Compares what the API server shows at `version` with what the source calls for.
    pub(super) async fn verify(&self, source: &Objects, version: &str) -> Result<Objects, Error> {
        let kinds = Vec::from_iter(self.state.source.kinds.iter().map(|kind| kind.at(version)));
        let shown = self.migration.admin.objects(&kinds).await?;
        let fates = self.fates_in_copies(source, &shown);
        let mut faults =
            Vec::from_iter(shown.keys().filter(|it| !source.contains_key(it)).map(|it| format!("{it} is extra")));
        for (key, object) in source {
            let Some(copy) = shown.get(key) else {
                faults.push(format!("{key} is missing"));
                continue;
            };
            let (expected, actual) =
                (self.translators.of(object)?.convert(&self.wanted(object, &fates)?, version)?, carried(copy));
            // Somebody else's CRDs may have defaults.
            let mut paths =
                if self.state.has_operator { changed(&expected, &actual) } else { lost(&expected, &actual) };
            paths.extend(
                (is_terminating(object) != is_terminating(copy)).then(|| "metadata.deletionTimestamp".to_owned()),
            );
            faults.extend((!paths.is_empty()).then(|| format!("{key} at {}", paths.join(", "))));
        }
        if faults.is_empty() { Ok(shown) } else { Err(Error::Mismatch(listed(faults))) }
    }

    /// No reference may name the staging version, which will not last. Nor may one name an owner that has no copy yet.
    fn fates_in_copies(&self, source: &Objects, copies: &Objects) -> Fates {
        let fate = |key| match copies.get(key) {
            _ if self.state.is_staged() => Fate::Park,
            Some(copy) => Fate::Point { version: self.state.work_version.clone(), uid: uid(copy).to_owned() },
            None => Fate::Drop,
        };
        self.migration.fates(source.iter().map(|(key, object)| (uid(object), fate(key))))
    }

    fn wanted(&self, object: &Value, fates: &Fates) -> Result<Value, Error> {
        let mut copy = self.translators.of(object)?.copy(object)?;
        for (name, field) in [("original-uid", "uid"), ("original-creation-time", "creationTimestamp")] {
            copy["metadata"]["annotations"][annotation_key(&self.migration.group, name)] =
                text(&object["metadata"][field]).into();
        }
        fates.apply(&mut copy);
        Ok(copy)
    }

    /// `None` if the copy was right already. Null if a write met another, so that there is no telling what it is now.
    async fn write(&self, object: &Value, copy: Option<&Value>, fates: &Fates) -> Result<Option<Value>, Error> {
        let kind = &self.translators.of(object)?.target;
        match self.write_copy(kind, self.wanted(object, fates)?, is_terminating(object), copy).await {
            Ok(written) => Ok(Some(written).filter(|it| copy.is_none_or(|copy| version_of(copy) != version_of(it)))),
            Err(error) if error.code() == Some(409) => Ok(Some(Value::Null)),
            Err(error) => Err(Error::Unfit(format!("cannot copy {}: {error}", Key::of(object)))),
        }
    }

    async fn write_copy(
        &self,
        kind: &Resource,
        mut wanted: Value,
        must_terminate: bool,
        copy: Option<&Value>,
    ) -> Result<Value, Error> {
        let (api, url) = (&self.migration.migrator, kind.url_of(&wanted));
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
            copy = api.replace(&format!("{url}/status"), &copy).await?;
        }
        if must_terminate && !is_terminating(&copy) {
            // Any other policy would add or remove one of the garbage collector's finalizers.
            let has = |finalizer: &str| items(&copy["metadata"]["finalizers"]).iter().any(|it| it == finalizer);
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
            copy["metadata"]["resourceVersion"] = Value::Null;
        }
        Ok(copy)
    }

    /// No finalizer may run, since the original's have.
    async fn remove(&self, copy: &Value) -> Result<(), Error> {
        let (api, url) = (&self.migration.migrator, self.translators.of(copy)?.target.url_of(copy));
        found(api.patch(&url, &json!({"metadata": {"finalizers": null}})).await)?;
        api.delete(&url, "Background").await
    }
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
fn owners_first<'a>(objects: &'a Objects, group: &str) -> Vec<Vec<&'a Value>> {
    let (mut generations, mut rest) = (Vec::new(), Vec::from_iter(objects.values()));
    while !rest.is_empty() {
        let waiting: HashSet<&str> = rest.iter().map(|object| uid(object)).collect();
        let is_free =
            |object: &mut &Value| owners_in(object, group).iter().all(|it| !waiting.contains(text(&it["uid"])));
        let free: Vec<&Value> = rest.extract_if(.., is_free).collect();
        generations.push(if free.is_empty() { std::mem::take(&mut rest) } else { free });
    }
    generations
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn owners_come_first_and_a_cycle_ends() {
        let objects = [("a", "b"), ("b", "c"), ("c", "gone"), ("x", "y"), ("y", "x")].map(|(name, owner)| {
            let object = json!({"metadata": {"name": name, "uid": name, "ownerReferences": [{"apiVersion": "g/v", "uid": owner}]}});
            (Key::of(&object), object)
        });
        let objects = Objects::from(objects);
        let names = Vec::from_iter(
            owners_first(&objects, "g").into_iter().map(|it| String::from_iter(it.into_iter().map(name))),
        );
        assert_eq!(names, ["c", "b", "a", "xy"]);
    }
}
