//! Reads from the API server itself, for decisions that a lagging cache must not make.
//!
//! Unlike kube's typed calls, these tolerate a status that does not decode, as a [`Cache`](crate::Cache) does.

use crate::{Cached, Key};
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
    let request = requests::<K>(key.namespace()).get(key.name(), &GetParams::default());
    match client
        .request::<StoredObject>(request.map_err(kube::Error::BuildRequest)?)
        .await
    {
        Err(kube::Error::Api(status)) if status.is_not_found() => Ok(None),
        stored => stored?.decode().map(Some).map_err(kube::Error::SerdeError),
    }
}

/// The objects of one namespace, or of all if `namespace` is empty. A kind that does not exist has none.
///
/// An object whose spec does not decode comes with its metadata alone, so that it does not hide the others.
pub async fn list<K: Cached>(client: &Client, namespace: &str) -> kube::Result<Vec<K>> {
    let decode = |stored: &StoredObject| stored.decode().or_else(|_| stored.decode_metadata());
    let request = requests::<K>(namespace).list(&ListParams::default());
    match client
        .request::<List>(request.map_err(kube::Error::BuildRequest)?)
        .await
    {
        Err(kube::Error::Api(status)) if status.is_not_found() => Ok(Vec::new()),
        list => list?
            .items
            .iter()
            .map(decode)
            .collect::<Result<_, _>>()
            .map_err(kube::Error::SerdeError),
    }
}

pub(crate) fn requests<K: Cached>(namespace: &str) -> Request {
    Request::new(K::url_path(
        &(),
        Some(namespace).filter(|namespace| !namespace.is_empty()),
    ))
}
