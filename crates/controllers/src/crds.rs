//! Tells a deletion that someone meant from one that a deleted CRD set off.

use crate::origin::created;
use jiff::Timestamp;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{Api, Client, CustomResourceExt};

/// When the kind's CRD was created, or `None` if it is gone or going.
///
/// This asks the server. A cache could show an object's deletion before the CRD's that caused it.
pub(crate) async fn standing_since<K: CustomResourceExt>(client: &Client) -> kube::Result<Option<Timestamp>> {
    let crd = Api::<CustomResourceDefinition>::all(client.clone()).get_metadata_opt(K::crd_name()).await?;
    Ok(crd.filter(|crd| crd.metadata.deletion_timestamp.is_none()).map(|crd| created(&crd)))
}
