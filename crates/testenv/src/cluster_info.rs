//! Publishes a control plane's address and CA, as kubeadm does.

use crate::{ControlPlane, Error};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{
    Api,
    api::{Patch, PatchParams},
    config::Kubeconfig,
};
use serde_json::json;

impl ControlPlane {
    /// Writes `kube-public/cluster-info`, from which the configuration for a join is made. Nothing
    /// signs it, so no real kubelet can join.
    pub async fn publish_cluster_info(&self) -> Result<(), Error> {
        let failed = |reason: String| Error::Request(format!("publish cluster-info: {reason}"));
        let admin =
            Kubeconfig::read_from(self.kubeconfig()).map_err(|error| failed(error.to_string()))?;
        let public = json!({"apiVersion": "v1", "kind": "Config", "clusters": admin.clusters});
        let cluster_info = Patch::Apply(json!({
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"name": "cluster-info"},
            "data": {"kubeconfig": public.to_string()},
        }));

        let config_maps = Api::<ConfigMap>::namespaced(self.client()?, "kube-public");
        let params = PatchParams::apply("slipway-testenv");
        let applied = config_maps
            .patch("cluster-info", &params, &cluster_info)
            .await;
        applied.map_err(|error| failed(error.to_string()))?;
        Ok(())
    }
}
