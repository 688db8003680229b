//! Writes copies straight to etcd, once a probe has shown how the API server stores their kind.

use crate::{
    api::Api,
    error::{Error, EtcdError},
    etcd::{Etcd, Write},
    finalizers::delete_without_finalizers,
    object::{namespace, resource_version},
    translate::Translator,
};
use serde_json::{Value, json};
use slipway_apply::Resource;
use std::collections::BTreeSet;
use tokio::sync::Mutex;

const PROBE_NAME: &str = "slipway-migration-etcd-probe";
/// The API server starts every encrypted value with this, whatever the provider.
const ENCRYPTED: &[u8] = b"k8s:enc:";
/// By default etcd takes 128 operations and 1.5 MiB in a transaction.
pub(super) const MAX_BATCH_WRITES: usize = 100;
const MAX_BATCH_BYTES: usize = 1 << 20;

/// The cluster's etcd, and the kinds that may be written to it.
pub(crate) struct EtcdWriter {
    etcd: Etcd,
    admin: Api,
    migrator: Api,
    probed_kinds: Mutex<BTreeSet<String>>,
}

impl EtcdWriter {
    pub(crate) fn new(etcd: Etcd, admin: Api, migrator: Api) -> Self {
        Self {
            etcd,
            admin,
            migrator,
            probed_kinds: Mutex::default(),
        }
    }

    /// The kinds that the API server is known to keep in this etcd, as plain JSON.
    pub(crate) async fn probed_kinds(&self) -> BTreeSet<String> {
        self.probed_kinds.lock().await.clone()
    }

    /// The write that stores `copy`. `replaces` is the resourceVersion of our earlier copy, if any.
    pub(super) fn prepare(
        &self,
        translator: &Translator<'_>,
        copy: &Value,
        replaces: Option<&str>,
    ) -> Write {
        let stored = translator.storage.with_type_meta(copy.clone());
        Write {
            key: self.etcd.key(&translator.storage, copy),
            value: stored.to_string(),
            replaces: replaces.map(str::to_owned),
        }
    }

    /// Makes the writes in as few transactions as fit, and returns the resourceVersion of each.
    pub(super) async fn write(&self, mut writes: &[Write]) -> Result<Vec<String>, Error> {
        let mut versions = Vec::new();
        while !writes.is_empty() {
            let (batch, rest) = writes.split_at(batch_length(writes));
            let version = self.etcd.write(batch).await?;
            versions.resize(versions.len() + batch.len(), version);
            writes = rest;
        }
        Ok(versions)
    }

    /// Creates an object through the API, and looks at what reaches etcd. Encryption is set for
    /// each resource, so this is done once for each kind.
    ///
    /// The probe has the content of `sample`, which the schema is known to take.
    pub(super) async fn probe(
        &self,
        translator: &Translator<'_>,
        sample: &Value,
    ) -> Result<(), Error> {
        let kind = &translator.target;
        let mut probed_kinds = self.probed_kinds.lock().await;
        if probed_kinds.contains(&kind.kind) {
            return Ok(());
        }

        let namespace = if translator.is_namespaced() {
            namespace(sample)
        } else {
            ""
        };
        let mut probe = kind.with_type_meta(sample.clone());
        probe["metadata"] = json!({"name": PROBE_NAME, "namespace": namespace});
        let url = kind.object_url(&probe);
        // A run that was killed may have left its probe.
        if let Some(earlier) = self.migrator.get(&url).await? {
            self.delete_probe(kind, &earlier).await?;
        }
        let probe = self
            .migrator
            .create(&kind.collection_url(namespace), &probe)
            .await?;
        let key = self.etcd.key(kind, &probe);
        let stored = self.etcd.get(&key).await;
        self.delete_probe(kind, &probe).await?;

        let stored = stored?.filter(|stored| stored.revision == resource_version(&probe));
        let value = stored.ok_or(EtcdError::NotTheClusters { key })?.value;
        if !value.starts_with(b"{") {
            let form = if value.starts_with(ENCRYPTED) {
                "encrypted"
            } else {
                "in another format"
            };
            let resource = kind.crd_name();
            return Err(EtcdError::NotPlainJson { resource, form }.into());
        }
        probed_kinds.insert(kind.kind.clone());
        Ok(())
    }

    /// Somebody's webhook may have given it a finalizer.
    async fn delete_probe(&self, kind: &Resource, probe: &Value) -> Result<(), Error> {
        delete_without_finalizers(&self.admin, &self.migrator, kind, probe).await
    }
}

/// How many of the writes fit in one transaction. The first always does.
fn batch_length(writes: &[Write]) -> usize {
    let mut bytes = 0;
    let fits = |write: &&Write| {
        // The key is sent twice: in the comparison, and in the put.
        bytes += 2 * write.key.len() + write.value.len();
        bytes <= MAX_BATCH_BYTES
    };
    let batch = writes.iter().take(MAX_BATCH_WRITES).take_while(fits);
    batch.count().max(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_transaction_stays_within_the_limits_of_etcd() {
        for (count, size, expected) in
            [(3, 10, 3), (500, 10, 100), (9, 300_000, 3), (2, 1 << 21, 1)]
        {
            let write = |_| Write {
                key: "key".to_owned(),
                value: "a".repeat(size),
                replaces: None,
            };
            let writes: Vec<Write> = (0..count).map(write).collect();
            assert_eq!(batch_length(&writes), expected, "{count} of {size}");
        }
    }
}
