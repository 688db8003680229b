//! What `slipway dev` adds to a local cluster, so that a provider with cloud-init can be tried.

use k8s_openapi::api::rbac::v1::RoleBinding;
use kube::Api;
use serde_json::json;
use slipway_framework::LocalCluster;

/// Does what kubeadm and an admin do in a real cluster, before the manager can make user data.
pub(crate) async fn allow_joins(cluster: &LocalCluster) -> anyhow::Result<()> {
    cluster.control_plane().publish_cluster_info().await?;

    let role = "slipway-bootstrap-tokens";
    let binding = serde_json::from_value(json!({
        "metadata": {"name": role},
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": role},
        "subjects": [{
            "kind": "ServiceAccount",
            "namespace": "slipway-system",
            "name": "slipway-controller-manager",
        }],
    }))?;
    let bindings = Api::<RoleBinding>::namespaced(cluster.client(), "kube-system");
    bindings.create(&Default::default(), &binding).await?;
    Ok(())
}
