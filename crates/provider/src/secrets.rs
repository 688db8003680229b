//! The Secrets that providers read, and the last copy of each.

use k8s_openapi::api::core::v1::Secret;
use kube::{Api, Client};
use parking_lot::Mutex;
use slipway_operator::Key;
use std::{collections::HashMap, sync::Arc};

/// Reads Secrets by name, and keeps the last copy of each in memory.
///
/// Deleting a namespace removes its Secrets at once, while its Machines still need them to destroy
/// their servers. A finalizer would prevent that, but it would take the right to write every
/// Secret. Clones share their copies.
///
/// Providers do not use this directly: they call
/// [`MachineRequest::secret`](crate::MachineRequest::secret).
#[derive(Clone)]
pub struct Secrets {
    client: Client,
    copies: Arc<Mutex<HashMap<Key, Secret>>>,
}

impl Secrets {
    /// Reads from the cluster of this client.
    pub fn new(client: Client) -> Self {
        Self {
            client,
            copies: Arc::default(),
        }
    }

    /// Reads the Secret from the API server, and keeps a copy if it exists.
    pub async fn get(&self, key: &Key) -> kube::Result<Option<Secret>> {
        let secret = Api::<Secret>::namespaced(self.client.clone(), key.namespace())
            .get_opt(key.name())
            .await?;
        if let Some(secret) = &secret {
            self.copies.lock().insert(key.clone(), secret.clone());
        }
        Ok(secret)
    }

    pub(crate) fn last_read(&self, key: &Key) -> Option<Secret> {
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
