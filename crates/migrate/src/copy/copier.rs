//! Makes the copies match the source, whatever they are now.

use super::{
    api_writer,
    etcd_writer::EtcdWriter,
    order::owners_first,
    records::{Copies, CopyRecord},
    wanted::CopyRules,
};
use crate::{
    api::{Api, concurrently},
    console::Console,
    error::{CopyError, Error},
    finalizers::delete_without_finalizers,
    object::{Key, original_uid, uid},
    objects::Objects,
    state::State,
    translate::Translators,
};
use serde_json::Value;

/// One pass writes the copies, one closes cycles of owners, and the rest allow for lost responses.
const MAX_PASSES: usize = 6;
/// How many objects are written through the API between two reports of progress.
const BATCH_SIZE: usize = 200;

/// Writes the copies. The write lock must be in place, unless a method says otherwise.
pub(crate) struct Copier<'a> {
    pub(crate) admin: &'a Api,
    pub(crate) migrator: &'a Api,
    /// `None` on the route through the API.
    pub(crate) etcd: Option<&'a EtcdWriter>,
    pub(crate) console: &'a dyn Console,
    pub(crate) group: &'a str,
    pub(crate) translators: &'a Translators<'a>,
    pub(crate) state: &'a State,
    pub(crate) may_drop_fields: bool,
}

impl Copier<'_> {
    /// The copies that an earlier run has left. It fails if the CRDs hold anything else.
    pub(crate) async fn list_copies(&self) -> Result<Copies, Error> {
        let mut copies = Copies::default();
        let mut foreign = None;
        for kind in &self.state.work_kinds() {
            let visit = |copy: Value| match self.original_uid_of(&copy) {
                Some(original_uid) => {
                    let record = CopyRecord::new(&copy, original_uid, self.group);
                    copies.set(Key::of(&copy), Some(record));
                }
                None => foreign = Some(Key::of(&copy).to_string()),
            };
            self.migrator.list(kind, visit).await?;
        }
        match foreign {
            Some(object) => Err(CopyError::ForeignObject { object }.into()),
            None => Ok(copies),
        }
    }

    /// Creates, updates and deletes the copies whose originals have changed. Returns how many.
    ///
    /// `copies` must be what the server has, and is kept so. It need not be read again, since
    /// nobody else passes the lock.
    pub(crate) async fn sync(&self, source: &Objects, copies: &mut Copies) -> Result<usize, Error> {
        let stale = copies.stale(source);
        concurrently(stale.iter().map(|key| self.delete_copy(key))).await?;
        for key in &stale {
            copies.set(key.clone(), None);
        }

        let mut outdated = copies.outdated(source);
        let count = stale.len() + outdated.len();
        for _ in 0..MAX_PASSES {
            if outdated.is_empty() {
                return Ok(count);
            }
            match self.etcd {
                Some(etcd) => self.write_to_etcd(etcd, &outdated, source, copies).await?,
                None => self.write_through_api(&outdated, source, copies).await?,
            }
            outdated = copies.outdated(source);
        }
        Err(CopyError::Unstable.into())
    }

    pub(super) fn rules(&self) -> CopyRules<'_> {
        CopyRules {
            group: self.group,
            translators: self.translators,
            state: self.state,
            may_drop_fields: self.may_drop_fields,
        }
    }

    /// The UID of the object that this one is a copy of. `None` if it is not a copy.
    ///
    /// A copy in etcd has no mark. It is ours if the CRDs were empty when they were locked.
    pub(super) fn original_uid_of<'a>(&self, copy: &'a Value) -> Option<&'a str> {
        if self.state.through_etcd {
            self.state.owns_keys.then(|| uid(copy))
        } else {
            original_uid(copy, self.group)
        }
    }

    /// The object that the CRDs hold under this key.
    pub(super) async fn get(&self, key: &Key) -> Result<Option<Value>, Error> {
        let stub = key.to_object();
        let kind = &self.translators.for_object(&stub)?.target;
        self.migrator.get(&kind.object_url(&stub)).await
    }

    async fn delete_copy(&self, key: &Key) -> Result<(), Error> {
        match self.get(key).await? {
            Some(copy) => self.delete(&copy).await,
            None => Ok(()),
        }
    }

    pub(super) async fn delete(&self, copy: &Value) -> Result<(), Error> {
        let kind = &self.translators.for_object(copy)?.target;
        delete_without_finalizers(self.admin, self.migrator, kind, copy).await
    }

    async fn write_through_api(
        &self,
        keys: &[&Key],
        source: &Objects,
        copies: &mut Copies,
    ) -> Result<(), Error> {
        let originals = keys.iter().filter_map(|key| source.get(key));
        let mut done = 0;
        for level in owners_first(originals, self.group) {
            for batch in level.chunks(BATCH_SIZE) {
                let originals = batch.iter().filter_map(|key| source.get(key));
                let writes = originals.map(async |original| {
                    let written = self.write_one(&original, source, copies).await;
                    written.map_err(|error| failed_write(&original, error))
                });
                for (key, record) in batch.iter().zip(concurrently(writes).await?) {
                    copies.set(key.clone(), Some(record));
                }
                done += batch.len();
                self.console.advance("Copying", done, keys.len());
            }
        }
        Ok(())
    }

    async fn write_one(
        &self,
        original: &Value,
        source: &Objects,
        copies: &Copies,
    ) -> Result<CopyRecord, Error> {
        let key = Key::of(original);
        let kind = &self.translators.for_object(original)?.target;
        let wanted = self.rules().wanted(original, source, copies)?;
        let existing = match copies.get(&key) {
            Some(_) => self.get(&key).await?,
            None => None,
        };

        match api_writer::write(self.migrator, kind, &wanted.object, existing).await {
            Ok(copy) => Ok(wanted.record(&copy, original, self.group)),
            // A retried write has conflicted with its own first attempt. The next pass completes it.
            Err(error) if error.code() == Some(409) => {
                let copy = api_writer::read(self.migrator, &kind.object_url(original)).await?;
                if self.original_uid_of(&copy) != Some(uid(original)) {
                    let object = key.to_string();
                    return Err(CopyError::ForeignObject { object }.into());
                }
                Ok(CopyRecord::new(&copy, uid(original), self.group))
            }
            Err(error) => Err(error),
        }
    }
}

/// Names the object in an error that does not.
fn failed_write(original: &Value, error: Error) -> Error {
    match error {
        Error::Copy(CopyError::WouldDrop { .. } | CopyError::ForeignObject { .. }) => error,
        _ => Error::Copy(CopyError::Write {
            object: Key::of(original).to_string(),
            cause: Box::new(error),
        }),
    }
}
