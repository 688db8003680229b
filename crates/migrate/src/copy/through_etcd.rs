//! The copier's route through etcd: when kinds are probed, and how copies are batched.

use super::{
    copier::Copier,
    digests::Digests,
    etcd_writer::{EtcdWriter, MAX_BATCH_WRITES},
    records::{Copies, CopyRecord},
};
use crate::{
    api::concurrently,
    error::{Error, EtcdError},
    names::NAMESPACE,
    object::{Key, resource_version},
    objects::Objects,
    state::Phase,
    translate::Translator,
};
use serde_json::{Value, json};

impl Copier<'_> {
    /// Finds out how the API server stores each kind, before anything is written to etcd.
    pub(crate) async fn probe_etcd(&self, source: &Objects, copies: &Copies) -> Result<(), Error> {
        let Some(etcd) = self.etcd else {
            return Ok(());
        };
        for kind in &self.state.source.kinds {
            let empty =
                kind.with_type_meta(json!({"metadata": {"namespace": NAMESPACE}, "spec": {}}));
            let translator = self.translators.for_object(&empty)?;
            let first = source.packed().keys().find(|key| key.kind == kind.kind);
            if let Some(original) = first.and_then(|key| source.get(key)) {
                let sample = self.rules().wanted(&original, source, copies)?.object;
                etcd.probe(translator, &sample).await?;
                continue;
            }
            // If the schema takes no empty object, the kind's first real one is its sample.
            match etcd.probe(translator, &empty).await {
                Err(error) if matches!(error.code(), Some(400 | 403 | 422)) => {}
                result => result?,
            }
        }
        Ok(())
    }

    /// No probe is made once the copies are unlocked, since a controller would take it for real.
    async fn ensure_probed(
        &self,
        etcd: &EtcdWriter,
        translator: &Translator<'_>,
        copy: &Value,
    ) -> Result<(), Error> {
        let kind = &translator.target;
        if self.state.phase != Phase::Finishing {
            etcd.probe(translator, copy).await
        } else if self.state.probed_kinds.contains(&kind.kind) {
            Ok(())
        } else {
            let resource = kind.crd_name();
            Err(EtcdError::NotProbed { resource }.into())
        }
    }

    /// Writes most objects in batches, and the last hundred each on their own.
    ///
    /// The objects of a batch share one resourceVersion. A cache or a watcher that has seen the first
    /// of them may take itself for complete, until a later write makes it read on. The few writes
    /// that are made while clients watch are therefore never batched.
    pub(super) async fn write_to_etcd(
        &self,
        etcd: &EtcdWriter,
        keys: &[&Key],
        source: &Objects,
        copies: &mut Copies,
    ) -> Result<(), Error> {
        let (batched, single) = keys.split_at(keys.len().saturating_sub(MAX_BATCH_WRITES));
        let mut done = 0;
        for batch in batched.chunks(MAX_BATCH_WRITES) {
            for (key, record) in batch
                .iter()
                .zip(self.put(etcd, batch, source, copies).await?)
            {
                copies.set((*key).clone(), Some(record));
            }
            done += batch.len();
            self.console.advance("Copying", done, keys.len());
        }

        let writes = single
            .iter()
            .map(|key| self.put_one(etcd, key, source, copies));
        for (key, record) in single.iter().zip(concurrently(writes).await?) {
            copies.set((*key).clone(), record);
        }
        self.console.advance("Copying", keys.len(), keys.len());
        Ok(())
    }

    /// Writes one copy to etcd, and records it as the API server shows it, with its defaults.
    pub(super) async fn put_one(
        &self,
        etcd: &EtcdWriter,
        key: &Key,
        source: &Objects,
        copies: &Copies,
    ) -> Result<Option<CopyRecord>, Error> {
        let mut record = self.put(etcd, &[key], source, copies).await?.pop();
        if let Some(record) = &mut record
            && let Some(shown) = self.get(key).await?
            && resource_version(&shown) == record.resource_version
        {
            record.digests = Digests::of(&shown, self.group);
        }
        Ok(record)
    }

    async fn put(
        &self,
        etcd: &EtcdWriter,
        keys: &[&Key],
        source: &Objects,
        copies: &Copies,
    ) -> Result<Vec<CopyRecord>, Error> {
        let mut writes = Vec::new();
        let mut records = Vec::new();
        for original in keys.iter().filter_map(|key| source.get(key)) {
            let copy = self.rules().wanted(&original, source, copies)?.object;
            let earlier = copies.get(&Key::of(&original));
            let replaces = earlier.map(|record| record.resource_version.as_str());
            let translator = self.translators.for_object(&original)?;
            self.ensure_probed(etcd, translator, &copy).await?;
            writes.push(etcd.prepare(translator, &copy, replaces));
            records.push(CopyRecord::complete(&copy, &original, self.group));
        }
        for (record, version) in records.iter_mut().zip(etcd.write(&writes).await?) {
            record.resource_version = version;
        }
        Ok(records)
    }
}
