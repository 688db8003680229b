//! ResourceClaim's three versions. Below `spec` and `status`, the types are Kubernetes' own.

pub(crate) mod v1beta1 {
    use k8s_openapi::api::resource::v1beta1::{DeviceClaim, ResourceClaimStatus};
    use kube::CustomResource;
    use schemars::JsonSchema;
    use serde::{Deserialize, Serialize};

    #[derive(CustomResource, Clone, Debug, Deserialize, Serialize, JsonSchema)]
    #[kube(group = "resource.k8s.io", version = "v1beta1")]
    #[kube(kind = "ResourceClaim", namespaced, status = "ResourceClaimStatus")]
    pub(crate) struct ResourceClaimSpec {
        pub(crate) devices: Option<DeviceClaim>,
    }
}

pub(crate) mod v1beta2 {
    use k8s_openapi::api::resource::v1beta2::{DeviceClaim, ResourceClaimStatus};
    use kube::CustomResource;
    use schemars::JsonSchema;
    use serde::{Deserialize, Serialize};

    #[derive(CustomResource, Clone, Debug, Deserialize, Serialize, JsonSchema)]
    #[kube(group = "resource.k8s.io", version = "v1beta2")]
    #[kube(kind = "ResourceClaim", namespaced, status = "ResourceClaimStatus")]
    pub(crate) struct ResourceClaimSpec {
        pub(crate) devices: Option<DeviceClaim>,
    }
}

pub(crate) mod v1 {
    use k8s_openapi::api::resource::v1::{DeviceClaim, ResourceClaimStatus};
    use kube::CustomResource;
    use schemars::JsonSchema;
    use serde::{Deserialize, Serialize};

    #[derive(CustomResource, Clone, Debug, Deserialize, Serialize, JsonSchema)]
    #[kube(group = "resource.k8s.io", version = "v1")]
    #[kube(kind = "ResourceClaim", namespaced, status = "ResourceClaimStatus")]
    pub(crate) struct ResourceClaimSpec {
        pub(crate) devices: Option<DeviceClaim>,
    }
}
