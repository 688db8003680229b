//! A real API server that serves ResourceClaim at all three versions.

use crate::claims::Claim;
use k8s_openapi::api::core::v1::Namespace;
use kube::{
    Api, Client,
    api::{ApiResource, DynamicObject, GroupVersionKind, Patch},
    core::Request,
};
use serde_json::{Value, json};
use slipway_framework::testenv::ControlPlane;

const NAMESPACE: &str = "claims";

/// Without these, the server drops the fields that they guard.
const FEATURE_GATES: &str = "--feature-gates=DRAConsumableCapacity=true,\
                             DRADeviceBindingConditions=true,DRADeviceTaints=true";
const BETA_VERSIONS: &str =
    "--runtime-config=resource.k8s.io/v1beta1=true,resource.k8s.io/v1beta2=true";

pub(crate) struct Server {
    client: Client,
    _control_plane: ControlPlane,
}

impl Server {
    pub(crate) async fn start() -> Self {
        // Earlier releases have no v1, and later ones have fields that our types lack.
        let control_plane = ControlPlane::builder()
            .kubernetes_version("1.34")
            .api_server_arg(FEATURE_GATES)
            .api_server_arg(BETA_VERSIONS)
            .start()
            .await
            .unwrap();
        let client = control_plane.client().unwrap();

        // Only in a namespace with this label may a claim ask for `adminAccess`.
        let labels = json!({"resource.kubernetes.io/admin-access": "true"});
        let namespace = json!({"metadata": {"name": NAMESPACE, "labels": labels}});
        let namespace: Namespace = serde_json::from_value(namespace).unwrap();
        let namespaces = Api::all(client.clone());
        namespaces
            .create(&Default::default(), &namespace)
            .await
            .unwrap();

        Self {
            client,
            _control_plane: control_plane,
        }
    }

    pub(crate) async fn create(&self, claim: Claim, version: &str) {
        let claims = self.claims(version);
        let object: DynamicObject = serde_json::from_value(claim.object).unwrap();
        let created = claims.create(&Default::default(), &object).await.unwrap();

        if let Some(status) = claim.status {
            let name = created.metadata.name.unwrap();
            let patch = Patch::Merge(json!({"status": status}));
            claims
                .patch_status(&name, &Default::default(), &patch)
                .await
                .unwrap();
        }
    }

    /// Every claim in order of name, as the server wrote it and with no type of ours in between.
    pub(crate) async fn list(&self, version: &str) -> Vec<Value> {
        let request = Request::new(self.claims(version).resource_url());
        let request = request.list(&Default::default()).unwrap();
        let mut list: Value = self.client.request(request).await.unwrap();

        let mut claims: Vec<Value> = serde_json::from_value(list["items"].take()).unwrap();
        for claim in &mut claims {
            // The items in a list of a built-in kind do not say what they are.
            claim["apiVersion"] = list["apiVersion"].clone();
            claim["kind"] = json!("ResourceClaim");
        }
        claims
    }

    fn claims(&self, version: &str) -> Api<DynamicObject> {
        let kind = GroupVersionKind::gvk("resource.k8s.io", version, "ResourceClaim");
        let resource = ApiResource::from_gvk(&kind);
        Api::namespaced_with(self.client.clone(), NAMESPACE, &resource)
    }
}
