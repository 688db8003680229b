//! Detects the deletion of a CRD.
//!
//! It deletes every object of its kind, which must not be taken for a request to destroy servers.

use crate::metadata::is_deleting;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{Api, Client, CustomResourceExt};

/// Whether the kind's CRD is gone or being deleted.
///
/// This asks the server, since a cache could show an object's deletion before that of its CRD.
pub(crate) async fn is_crd_deleted<K: CustomResourceExt>(client: &Client) -> kube::Result<bool> {
    let crd = Api::<CustomResourceDefinition>::all(client.clone())
        .get_metadata_opt(K::crd_name())
        .await?;
    Ok(crd.as_ref().is_none_or(is_deleting))
}
