//! Tells a deletion that someone meant from one that a deleted CRD set off.

use crate::metadata::is_deleting;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{Api, Client, CustomResourceExt};

/// Whether the kind's CRD is gone or going.
///
/// This asks the server. A cache could show an object's deletion before the CRD's that caused it.
pub(crate) async fn is_crd_deleted<K: CustomResourceExt>(client: &Client) -> kube::Result<bool> {
    let crd = Api::<CustomResourceDefinition>::all(client.clone())
        .get_metadata_opt(K::crd_name())
        .await?;
    Ok(crd.as_ref().is_none_or(is_deleting))
}
