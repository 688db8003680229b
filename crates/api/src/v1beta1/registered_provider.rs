//! The Provider kind.

use crate::unset::is_default;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use slipway_core::{Conditions, Opaque};
use std::time::Duration;

/// Where the provider is, what it serves, and what it is given.
#[skip_serializing_none]
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[kube(
    group = "cluster.k8s.io",
    version = "v1beta1",
    kind = "Provider",
    root = "RegisteredProvider",
    status = "ProviderStatus"
)]
#[kube(derive = "Default", derive = "PartialEq")]
#[kube(doc = "A web service that builds and destroys servers for the manager.")]
#[kube(printcolumn(
    name = "Ready",
    type_ = "string",
    json_path = r#".status.conditions[?(@.type=="Ready")].status"#
))]
#[kube(printcolumn(
    name = "Reason",
    type_ = "string",
    json_path = r#".status.conditions[?(@.type=="Ready")].reason"#
))]
#[kube(printcolumn(
    name = "Leaked",
    type_ = "integer",
    json_path = ".status.leakedServerCount"
))]
#[kube(printcolumn(
    name = "Age",
    type_ = "date",
    json_path = ".metadata.creationTimestamp"
))]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ProviderSpec {
    /// The Service in front of it. Set this or url.
    pub service: Option<ServiceReference>,
    /// Its address, such as `https://cloud.example.com:8443`.
    pub url: Option<String>,
    /// The Secret with the token that the manager sends, under token, and the CA to trust, under ca.crt. Required.
    #[serde(skip_serializing_if = "is_default")]
    pub secret_ref: SecretReference,
    /// The kinds of config that it serves for Machines.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub machines: Vec<ConfigKind>,
    /// The kinds of config that it serves for Clusters.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub clusters: Vec<ConfigKind>,
    /// How each of its servers' IDs starts, such as aws:///. It can claim no other Node. Required with machines.
    #[serde(rename = "providerIDPrefix", skip_serializing_if = "String::is_empty")]
    pub provider_id_prefix: String,
    /// If this is set, it gets user data that joins each Node.
    pub cloud_init: Option<CloudInit>,
    /// The names of the Secrets that it gets with each call, from the namespace that the call is about.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub secrets: Vec<String>,
    /// How long a call may take. Defaults to 30.
    pub timeout_seconds: Option<i32>,
    /// How many calls the controllers make at once. Defaults to 16.
    pub max_concurrent_calls: Option<i32>,
}

impl ProviderSpec {
    /// The highest `timeoutSeconds`.
    pub const MAX_TIMEOUT_SECONDS: i32 = 120;
    /// The highest `maxConcurrentCalls`.
    pub const MAX_CONCURRENT_CALLS: i32 = 256;

    /// The URL of the Service, if one is named, or else `url`. It has no slash at its end.
    pub fn address(&self) -> String {
        match &self.service {
            Some(service) => format!("https://{}:{}", service.host(), service.port()),
            None => {
                let url = self.url.as_deref().unwrap_or_default();
                url.trim_end_matches('/').to_owned()
            }
        }
    }

    /// How long a call may take.
    pub fn timeout(&self) -> Duration {
        let seconds = self.timeout_seconds.unwrap_or(30);
        let seconds = seconds.clamp(1, Self::MAX_TIMEOUT_SECONDS);
        Duration::from_secs(seconds.unsigned_abs().into())
    }

    /// How many calls the controllers make at once.
    pub fn max_concurrent_calls(&self) -> usize {
        let calls = self.max_concurrent_calls.unwrap_or(16);
        calls.clamp(1, Self::MAX_CONCURRENT_CALLS).unsigned_abs() as usize
    }

    /// Every kind of config that it serves, for Machines or for Clusters.
    pub fn kinds(&self) -> impl Iterator<Item = &str> {
        let served = self.machines.iter().chain(&self.clusters);
        served.map(|served| served.kind.as_str())
    }
}

/// Points to a Service.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ServiceReference {
    /// Its namespace. Required.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    /// Its name. Required.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub name: String,
    /// Its port. Defaults to 443.
    pub port: Option<i32>,
}

impl ServiceReference {
    /// Its DNS name, which the provider's certificate must have.
    pub fn host(&self) -> String {
        format!("{}.{}.svc", self.name, self.namespace)
    }

    /// Its port, or 443 if unset.
    pub fn port(&self) -> i32 {
        self.port.unwrap_or(443)
    }
}

/// Points to a Secret.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct SecretReference {
    /// Its namespace. Required.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    /// Its name. Required.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub name: String,
}

/// One kind of provider config.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ConfigKind {
    /// The config's kind, such as Ec2Machine. Required.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub kind: String,
    /// The schema of its fields other than apiVersion and kind, written as in a CRD.
    pub schema: Option<Opaque>,
}

/// How a server that boots with cloud-init joins.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct CloudInit {
    /// The server's ID as a template over cloud-init's instance data, such as cloud://{{ v1.instance_id }}. Required.
    #[serde(rename = "providerID", skip_serializing_if = "String::is_empty")]
    pub provider_id: String,
}

/// The observed state of a Provider.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ProviderStatus {
    /// Ready says whether it answers, and ServersListed whether the leaked servers are up to date.
    #[serde(skip_serializing_if = "Conditions::is_empty")]
    pub conditions: Conditions,
    /// How many of its servers no Machine has. Unset until it has listed them.
    pub leaked_server_count: Option<i32>,
    /// The first 100 of those.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub leaked_servers: Vec<ListedServer>,
    /// The namespaces in which it has had Machines, if it declares Secrets. It lists its servers with each one's.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub namespaces: Vec<String>,
    /// The generation that this status describes.
    pub observed_generation: Option<i64>,
}

/// A server, and the Machine that it was made for.
#[derive(
    Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema,
)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ListedServer {
    /// The server's ID.
    #[serde(rename = "providerID")]
    pub provider_id: String,
    /// The Machine's namespace.
    pub namespace: String,
    /// The Machine's name.
    pub name: String,
}

impl ListedServer {
    /// The server with this ID, which was made for the Machine with this namespace and name.
    pub fn new(provider_id: impl Into<String>, namespace: &str, name: &str) -> Self {
        Self {
            provider_id: provider_id.into(),
            namespace: namespace.to_owned(),
            name: name.to_owned(),
        }
    }
}
