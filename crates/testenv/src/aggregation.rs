//! Puts a server on loopback behind an APIService.

use k8s_openapi::{
    api::core::v1::Service, kube_aggregator::pkg::apis::apiregistration::v1::APIService,
};
use kube::{
    Api,
    api::{Patch, PatchParams},
};
use serde_json::json;

use crate::{ControlPlane, Error, wait_until};

const FIELD_MANAGER: &str = "slipway-testenv";

impl ControlPlane {
    /// Has the API server pass one version of a group on to the TLS server at this port of
    /// localhost, and returns once it does. That server's certificate is not checked.
    pub async fn aggregate(&self, group: &str, version: &str, port: u16) -> Result<(), Error> {
        let client = self.client()?;
        let failed =
            |reason: String| Error::Request(format!("aggregate {group}/{version}: {reason}"));
        let params = PatchParams::apply(FIELD_MANAGER);

        // All versions of a group share one Service.
        let service_name = group.replace('.', "-");
        let service = Patch::Apply(json!({
            "apiVersion": "v1",
            "kind": "Service",
            "metadata": {"name": service_name},
            "spec": {"type": "ExternalName", "externalName": "localhost"},
        }));
        let services = Api::<Service>::namespaced(client.clone(), "default");
        let applied = services.patch(&service_name, &params, &service).await;
        applied.map_err(|error| failed(error.to_string()))?;

        let name = format!("{version}.{group}");
        let api_service = Patch::Apply(json!({
            "apiVersion": "apiregistration.k8s.io/v1",
            "kind": "APIService",
            "metadata": {"name": name},
            "spec": {
                "group": group,
                "version": version,
                "groupPriorityMinimum": 2000,
                "versionPriority": 10,
                "service": {"namespace": "default", "name": service_name, "port": port},
                "insecureSkipTLSVerify": true,
            },
        }));
        let api_services = Api::<APIService>::all(client.clone());
        let applied = api_services.patch(&name, &params, &api_service).await;
        applied.map_err(|error| failed(error.to_string()))?;

        // The aggregator routes a version only once it has found the APIService available.
        let api_version = format!("{group}/{version}");
        let is_routed = async || client.list_api_group_resources(&api_version).await.is_ok();
        let routed = wait_until("the route to the server", is_routed).await;
        routed.map_err(|error| failed(error.to_string()))
    }
}
