//! Brings a late write to the old server into a copy that clients may have written too.
//!
//! It is a three-way merge, part by part, with the copy's recorded digests as the base. A part that
//! both sides have changed is a conflict. Then the copy stays as it is, since its write is the one
//! that clients can see.

use super::{
    api_writer,
    copier::Copier,
    digests::{Digests, Part},
    order::owners_first,
    records::{Copies, CopyRecord},
};
use crate::{
    api::{CONFLICT_RETRIES, concurrently},
    error::{CopyError, Error, EtcdError, summarize},
    object::{Key, generation, uid},
    objects::Objects,
};
use serde_json::{Value, json};
use std::collections::BTreeMap;

/// The late writes that could not be replayed.
#[derive(Default)]
pub(crate) struct Conflicts(BTreeMap<Key, Conflict>);

struct Conflict {
    reason: String,
    /// The original's resourceVersion. `None` if it was deleted.
    original_version: Option<String>,
}

impl Conflicts {
    /// Each object, with the reason.
    pub(crate) fn reasons(&self) -> impl Iterator<Item = (&Key, &str)> {
        let conflicts = self.0.iter();
        conflicts.map(|(key, conflict)| (key, conflict.reason.as_str()))
    }

    /// Whether the original is still as it was when it conflicted.
    fn has(&self, key: &Key, source: &Objects) -> bool {
        let conflict = self.0.get(key);
        conflict.is_some_and(|conflict| conflict.original_version == version_in(source, key))
    }
}

fn version_in(source: &Objects, key: &Key) -> Option<String> {
    let original = source.packed().get(key);
    original.map(|original| original.resource_version.clone())
}

enum Outcome {
    /// The copy's new record, or `None` if there is no copy any more.
    Replayed(Option<CopyRecord>),
    Conflict(String),
}

impl Copier<'_> {
    /// Replays the source's changes on copies that are not locked. Returns how many it replayed.
    pub(crate) async fn replay(
        &self,
        source: &Objects,
        copies: &mut Copies,
        conflicts: &mut Conflicts,
    ) -> Result<usize, Error> {
        // An object that was created late, conflicted and was deleted again has nothing to lose.
        let exists = |key: &Key| source.packed().contains_key(key) || copies.get(key).is_some();
        conflicts.0.retain(|key, _| exists(key));

        let mut deleted = copies.stale(source);
        deleted.retain(|key| !conflicts.has(key, source));
        let deletions = deleted
            .iter()
            .map(|key| self.replay_one(key, None, source, copies));
        let outcomes = concurrently(deletions).await?;
        let mut count = record(deleted, outcomes, source, copies, conflicts);

        let mut written = copies.outdated(source);
        written.retain(|key| !conflicts.has(key, source));
        let originals = written.into_iter().filter_map(|key| source.get(key));
        for level in owners_first(originals, self.group) {
            let writes = level
                .iter()
                .map(|key| self.replay_one(key, source.get(key), source, copies));
            let outcomes = concurrently(writes).await?;
            count += record(level, outcomes, source, copies, conflicts);
        }
        Ok(count)
    }

    /// Replays a write or, if there is no `original`, a deletion. It starts over whenever a client
    /// writes the copy first.
    async fn replay_one(
        &self,
        key: &Key,
        original: Option<Value>,
        source: &Objects,
        copies: &Copies,
    ) -> Result<Outcome, Error> {
        for _ in 0..=CONFLICT_RETRIES {
            let live = self.get(key).await?;
            let result = match &original {
                Some(original) => self.replay_write(original, live, source, copies).await,
                None => self.replay_deletion(copies.get(key), live).await,
            };
            match result {
                Err(error) if has_lost_a_race(&error) => {}
                Err(error) if is_refusal(&error) => {
                    return Ok(Outcome::Conflict(format!("it cannot be stored: {error}")));
                }
                result => return result,
            }
        }
        Ok(Outcome::Conflict("clients keep writing it".to_owned()))
    }

    async fn replay_deletion(
        &self,
        record: Option<&CopyRecord>,
        live: Option<Value>,
    ) -> Result<Outcome, Error> {
        if let (Some(record), Some(live)) = (record, live)
            && uid(&live) == record.uid
        {
            let mut changed = record
                .digests
                .differing_parts(&Digests::of(&live, self.group));
            changed.retain(|part| *part != Part::Status);
            if !changed.is_empty() {
                return Ok(Outcome::Conflict(format!(
                    "it was deleted on the old server, and changed on the CRDs: {}",
                    summarize(changed)
                )));
            }
            self.delete(&live).await?;
        }
        Ok(Outcome::Replayed(None))
    }

    async fn replay_write(
        &self,
        original: &Value,
        live: Option<Value>,
        source: &Objects,
        copies: &Copies,
    ) -> Result<Outcome, Error> {
        let key = Key::of(original);
        let conflict = |reason: &str| Ok(Outcome::Conflict(reason.to_owned()));
        let record = copies.get(&key);
        let live = match (live, record) {
            (None, None) => return self.replay_creation(original, source, copies).await,
            (None, Some(_)) => {
                return conflict("it was changed on the old server, and deleted on the CRDs");
            }
            (Some(live), _) if self.original_uid_of(&live) == Some(uid(original)) => live,
            (Some(_), _) => return conflict("the CRDs have another object of that name"),
        };

        // There is no record if a run was killed after it had replayed the creation.
        let mut base = record.map(|record| record.digests).unwrap_or_default();
        let late = self.rules().wanted(original, source, copies)?.object;
        let (mut merged, changed) = match merge(&base, &late, &live, self.group) {
            Ok(merge) => merge,
            Err(parts) => return conflict(&format!("both sides changed its {}", summarize(parts))),
        };

        // The status may tell of a generation that several late writes have led to.
        merged["metadata"]["generation"] = json!(generation(&late));

        let kind = &self.translators.for_object(original)?.target;
        let copy = api_writer::write(self.migrator, kind, &merged, Some(live)).await?;
        let mut record = CopyRecord::complete(&copy, original, self.group);
        // What clients have changed must still differ from the base, for the next late write.
        base.update(&changed, &record.digests);
        record.digests = base;
        Ok(Outcome::Replayed(Some(record)))
    }

    async fn replay_creation(
        &self,
        original: &Value,
        source: &Objects,
        copies: &Copies,
    ) -> Result<Outcome, Error> {
        if let Some(etcd) = self.etcd {
            let key = Key::of(original);
            let record = self.put_one(etcd, &key, source, copies).await?;
            return Ok(Outcome::Replayed(record));
        }
        let wanted = self.rules().wanted(original, source, copies)?;
        let kind = &self.translators.for_object(original)?.target;
        let copy = api_writer::write(self.migrator, kind, &wanted.object, None).await?;
        let record = wanted.record(&copy, original, self.group);
        Ok(Outcome::Replayed(Some(record)))
    }
}

/// Notes the outcomes, and returns how many are replays.
fn record(
    keys: Vec<Key>,
    outcomes: Vec<Outcome>,
    source: &Objects,
    copies: &mut Copies,
    conflicts: &mut Conflicts,
) -> usize {
    let mut replayed = 0;
    for (key, outcome) in keys.into_iter().zip(outcomes) {
        match outcome {
            Outcome::Replayed(record) => {
                conflicts.0.remove(&key);
                copies.set(key, record);
                replayed += 1;
            }
            Outcome::Conflict(reason) => {
                let conflict = Conflict {
                    reason,
                    original_version: version_in(source, &key),
                };
                conflicts.0.insert(key, conflict);
            }
        }
    }
    replayed
}

fn has_lost_a_race(error: &Error) -> bool {
    matches!(error.code(), Some(404 | 409))
        || matches!(
            error,
            Error::Etcd(EtcdError::KeyNotOurs { .. }) | Error::Copy(CopyError::Vanished)
        )
}

/// Whether the error is about this one object, so that trying again would not help.
fn is_refusal(error: &Error) -> bool {
    matches!(error.code(), Some(400 | 403 | 413 | 422))
        || matches!(
            error,
            Error::Copy(_) | Error::Etcd(EtcdError::NotProbed { .. })
        )
}

/// Returns `live` with the parts in which `late` differs from the base, and those parts. It fails
/// with the parts that the two have changed in different ways.
fn merge(
    base: &Digests,
    late: &Value,
    live: &Value,
    group: &str,
) -> Result<(Value, Vec<Part>), Vec<Part>> {
    let late_digests = Digests::of(late, group);
    let live_digests = Digests::of(live, group);
    let changed_late = base.differing_parts(&late_digests);
    let changed_live = base.differing_parts(&live_digests);

    let mut conflicts = late_digests.differing_parts(&live_digests);
    conflicts.retain(|part| changed_late.contains(part) && changed_live.contains(part));
    if !conflicts.is_empty() {
        return Err(conflicts);
    }

    let mut merged = live.clone();
    for part in &changed_late {
        part.take_from(late, &mut merged);
    }
    Ok((merged, changed_late))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_part_comes_from_the_side_that_changed_it() {
        let object =
            |(spec, status): (u8, u8)| json!({"metadata": {}, "spec": spec, "status": status});
        let base = Digests::of(&object((0, 0)), "a.io");
        for (late, live, expected) in [
            ((1, 0), (0, 0), Ok((1, 0))),
            ((0, 0), (2, 2), Ok((2, 2))),
            ((1, 0), (0, 2), Ok((1, 2))),
            ((1, 1), (1, 0), Ok((1, 1))),
            ((1, 1), (2, 0), Err(vec![Part::Spec])),
            ((1, 1), (2, 2), Err(vec![Part::Spec, Part::Status])),
        ] {
            let merged = merge(&base, &object(late), &object(live), "a.io");
            let merged = merged.map(|(merged, _)| merged);
            assert_eq!(merged, expected.map(object), "{late:?} onto {live:?}");
        }
    }

    #[test]
    fn without_a_base_any_difference_is_a_conflict() {
        let late = json!({"metadata": {}, "spec": 1});
        let live = json!({"metadata": {}, "spec": 2});
        let base = Digests::default();
        assert_eq!(
            merge(&base, &late, &live, "a.io").unwrap_err(),
            [Part::Spec]
        );
        assert_eq!(merge(&base, &live, &live, "a.io").unwrap().0, live);
    }
}
