//! An object whose namespace was removed by force. Every write to it gets a 404, as if it were gone.

use crate::{
    cluster::{WIDGET, assert_refused, merge},
    releases::{GROUP, only_v2},
};
use k8s_openapi::api::core::v1::Namespace;
use kube::{
    Api,
    api::{ApiResource, DeleteParams, DynamicObject, GroupVersionKind, PostParams},
};
use serde_json::{from_value, json};
use slipway_framework::{LocalCluster, testenv::wait_until};

const NAMESPACE: &str = "gone";

pub(crate) async fn it_is_not_taken_for_deleted(cluster: &LocalCluster) {
    let params = PostParams::default();
    let namespaces = Api::<Namespace>::all(cluster.client());
    let namespace = from_value(json!({"metadata": {"name": NAMESPACE}})).unwrap();
    namespaces.create(&params, &namespace).await.unwrap();

    let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(GROUP, "v2", WIDGET));
    let widgets = Api::namespaced_with(cluster.client(), NAMESPACE, &resource);
    let mut orphan = DynamicObject::new("orphan", &resource);
    orphan.metadata.finalizers = Some(vec!["example.com/keep".to_owned()]);
    widgets.create(&params, &orphan).await.unwrap();

    namespaces
        .delete(NAMESPACE, &DeleteParams::default())
        .await
        .unwrap();
    let is_orphaned = async || {
        if let Some(mut terminating) = namespaces.get_opt(NAMESPACE).await.unwrap() {
            terminating.spec = None;
            // This can conflict with the namespace controller, and is then tried again.
            let _ = namespaces
                .replace_subresource("finalize", NAMESPACE, &params, &terminating)
                .await;
        }
        merge(&widgets, "orphan", json!({})).await.is_err()
    };
    wait_until("the namespace to go", is_orphaned)
        .await
        .unwrap();

    assert_refused(
        cluster,
        only_v2(),
        &[],
        "gone/orphan: its namespace is gone",
    )
    .await;

    namespaces.create(&params, &namespace).await.unwrap();
    let is_writable = async || merge(&widgets, "orphan", json!({})).await.is_ok();
    wait_until("the namespace to be back", is_writable)
        .await
        .unwrap();
}
