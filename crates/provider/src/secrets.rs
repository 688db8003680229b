//! The Secrets that providers read, and the last copy of each.

use crate::{Error, withheld};
use k8s_openapi::{ByteString, api::core::v1::Secret};
use kube::{Api, Client, api::ObjectMeta};
use parking_lot::Mutex;
use slipway_api::v1beta1::Cluster;
use slipway_operator::{Key, live};
use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

/// The values of a Secret, by key.
pub type SecretData = BTreeMap<String, ByteString>;

/// Reads Secrets by name, and keeps the last copy of each in memory.
///
/// Deleting a namespace removes its Secrets at once, while its Machines still need them to destroy
/// their servers. A finalizer would prevent that, but it would take the right to write every
/// Secret. Clones share their copies.
///
/// Providers do not use this directly: they call
/// [`MachineRequest::secret`](crate::MachineRequest::secret).
#[derive(Clone, Default)]
pub struct Secrets {
    /// Without one, the copies are all that there is.
    client: Option<Client>,
    copies: Arc<Mutex<HashMap<Key, Secret>>>,
}

impl Secrets {
    /// Reads from the cluster of this client.
    pub fn new(client: Client) -> Self {
        Self {
            client: Some(client),
            copies: Arc::default(),
        }
    }

    /// Has only these Secrets of one namespace, as a request of the protocol brings them.
    pub fn given(namespace: &str, secrets: BTreeMap<String, SecretData>) -> Self {
        let given = Self::default();
        for (name, data) in secrets {
            let key = Key::new(namespace, &name);
            let secret = Secret {
                metadata: ObjectMeta {
                    namespace: Some(namespace.to_owned()),
                    name: Some(name),
                    ..ObjectMeta::default()
                },
                data: Some(data),
                ..Secret::default()
            };
            given.copies.lock().insert(key, secret);
        }
        given
    }

    /// Reads the Secret from the API server, and keeps a copy if it exists.
    pub async fn get(&self, key: &Key) -> kube::Result<Option<Secret>> {
        let Some(client) = &self.client else {
            return Ok(self.last_read(key));
        };
        let secret = Api::<Secret>::namespaced(client.clone(), key.namespace())
            .get_opt(key.name())
            .await?;
        if let Some(secret) = &secret {
            self.copies.lock().insert(key.clone(), secret.clone());
        }
        Ok(secret)
    }

    /// Reads a Secret of the object's namespace. If it is gone and the object is being deleted, this
    /// gives the last copy.
    pub(crate) async fn get_for(
        &self,
        object: &ObjectMeta,
        name: &str,
    ) -> kube::Result<Option<Secret>> {
        let key = Key::new(object.namespace.as_deref().unwrap_or_default(), name);
        let secret = self.get(&key).await?;
        if secret.is_none() && object.deletion_timestamp.is_some() {
            return Ok(self.last_read(&key));
        }
        Ok(secret)
    }

    /// As [`get_for`](Self::get_for), for values that are to leave the manager. It is an error if
    /// the Secret is missing, or is one that must never leave.
    pub(crate) async fn export(
        &self,
        object: &ObjectMeta,
        name: &str,
    ) -> Result<SecretData, Error> {
        let Some(secret) = self.get_for(object, name).await? else {
            return Err(Error::retryable(format!("the Secret {name:?} is missing")));
        };

        let mut is_of_cluster = false;
        if let Some(cluster) = withheld::cluster_named_by(name)
            && let Some(client) = &self.client
        {
            let key = Key::new(Key::of(&secret).namespace(), cluster);
            is_of_cluster = live::get::<Cluster>(client, &key).await?.is_some();
        }
        match withheld::reason(&secret, is_of_cluster) {
            Some(why) => Err(Error::retryable(format!(
                "the Secret {name:?} may not leave the manager, because it {why}"
            ))),
            None => Ok(secret.data.unwrap_or_default()),
        }
    }

    fn last_read(&self, key: &Key) -> Option<Secret> {
        self.copies.lock().get(key).cloned()
    }

    /// Drops the copies from a namespace that is gone, so that a later namespace of the same name
    /// cannot get them.
    pub fn forget(&self, namespace: &str) {
        self.copies
            .lock()
            .retain(|key, _| key.namespace() != namespace);
    }
}
