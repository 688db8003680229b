//! Reads from the API server itself, for decisions that a lagging cache must not make.
//!
//! Unlike kube's typed calls, these tolerate a status that does not decode, as a
//! [`Cache`](crate::Cache) does.

use crate::cache::{Cached, Key};
use kube::{
    Client,
    api::{GetParams, ListParams},
    core::Request,
};
use serde::Deserialize;
use slipway_core::StoredObject;

#[derive(Deserialize)]
struct List {
    items: Vec<StoredObject>,
}

/// The object with this key, or `None` if it or its kind does not exist.
pub async fn get<K: Cached>(client: &Client, key: &Key) -> kube::Result<Option<K>> {
    let request = requests::<K>(key.namespace())
        .get(key.name(), &GetParams::default())
        .map_err(kube::Error::BuildRequest)?;
    match client.request::<StoredObject>(request).await {
        Ok(stored) => stored.decode().map(Some).map_err(kube::Error::SerdeError),
        Err(kube::Error::Api(status)) if status.is_not_found() => Ok(None),
        Err(error) => Err(error),
    }
}

/// The objects of one namespace, or of all if `namespace` is empty. A kind that does not exist has
/// none.
///
/// An object whose spec does not decode comes with its metadata alone, so that it does not hide the
/// others.
pub async fn list<K: Cached>(client: &Client, namespace: &str) -> kube::Result<Vec<K>> {
    let request = requests::<K>(namespace)
        .list(&ListParams::default())
        .map_err(kube::Error::BuildRequest)?;
    let list = match client.request::<List>(request).await {
        Ok(list) => list,
        Err(kube::Error::Api(status)) if status.is_not_found() => return Ok(Vec::new()),
        Err(error) => return Err(error),
    };

    let mut objects = Vec::new();
    for stored in &list.items {
        let object = stored.decode().or_else(|_| stored.decode_metadata());
        objects.push(object.map_err(kube::Error::SerdeError)?);
    }
    Ok(objects)
}

/// kube's request builder for a kind. An empty `namespace` means all, or a cluster-scoped kind.
pub(crate) fn requests<K: Cached>(namespace: &str) -> Request {
    let namespace = (!namespace.is_empty()).then_some(namespace);
    Request::new(K::url_path(&(), namespace))
}
