//! An object that another program made, with an owner reference at the version that is retired.

use crate::{
    cluster::{WIDGET, api},
    releases::GROUP,
};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{Api, ResourceExt, api::PostParams};
use serde_json::{from_value, json};
use slipway_framework::LocalCluster;

pub(crate) async fn create(cluster: &LocalCluster) {
    let owner = api(cluster, WIDGET, "v1").get("widget-000").await.unwrap();
    let references = json!([
        {"apiVersion": format!("{GROUP}/v1"), "kind": WIDGET, "name": "widget-000", "uid": owner.uid()},
        {"apiVersion": "other.example.com/v1", "kind": WIDGET, "name": "other", "uid": "other"},
    ]);
    let child = json!({"metadata": {"name": "child", "ownerReferences": references}});
    Api::<ConfigMap>::default_namespaced(cluster.client())
        .create(&PostParams::default(), &from_value(child).unwrap())
        .await
        .unwrap();
}

pub(crate) async fn their_references_name_the_stored_version(cluster: &LocalCluster) {
    let config_maps = Api::<ConfigMap>::default_namespaced(cluster.client());
    let child = config_maps.get("child").await.unwrap();
    let references = child.owner_references().iter();
    let versions: Vec<&str> = references
        .map(|reference| reference.api_version.as_str())
        .collect();
    assert_eq!(versions, [&format!("{GROUP}/v2"), "other.example.com/v1"]);
}
