//! The bodies of requests and replies. Their doc comments are the OpenAPI document's descriptions.

use crate::{Description, Infrastructure, SecretData, Server};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use serde_with::skip_serializing_none;
use slipway_api::v1beta1::{Cluster, ListedServer, Machine};
use slipway_core::Opaque;
use std::collections::BTreeMap;

/// What the manager sends. Each call has only some of the fields.
#[skip_serializing_none]
#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Request {
    /// The Provider's name.
    pub provider: String,
    /// The provider config, without null fields.
    pub config: Option<Opaque>,
    /// The Machine, at cluster.k8s.io/v1beta1.
    #[schemars(with = "Option<Map<String, Value>>")]
    pub machine: Option<Machine>,
    /// The Cluster, at cluster.k8s.io/v1beta1. Another provider's config and status are left out.
    #[schemars(with = "Option<Map<String, Value>>")]
    pub cluster: Option<Cluster>,
    /// The same for all calls about one object. It has at most 64 characters.
    pub idempotency_key: Option<String>,
    /// The namespace that the Secrets are from, in a call about no single object.
    pub namespace: Option<String>,
    /// The Secrets that the Provider declares, by name, with their values in base64.
    #[schemars(with = "BTreeMap<String, BTreeMap<String, String>>")]
    pub secrets: BTreeMap<String, SecretData>,
    /// What cloud-init on the new server is to run. It holds secrets.
    pub user_data: Option<String>,
    /// The server to finish, as find or create gave it.
    pub server: Option<Server>,
    /// The infrastructure to finish, as find or create gave it.
    pub infrastructure: Option<Infrastructure>,
}

/// How a call ended.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub enum Outcome {
    /// It exists.
    Found,
    /// The cloud has answered that it does not exist.
    NotFound,
    /// The work is finished.
    Done,
    /// The work goes on, and the call should be repeated.
    Pending,
    /// It will never work.
    Failed,
}

/// What a provider answers with the status 200. The call and the result decide which fields count.
#[skip_serializing_none]
#[derive(Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Reply {
    /// How the call ended.
    pub result: Outcome,
    /// The Machine's server.
    pub server: Option<Server>,
    /// The Cluster's infrastructure.
    pub infrastructure: Option<Infrastructure>,
    /// What is pending, or what failed.
    pub message: Option<String>,
    /// Why it failed, as one CamelCase word.
    pub reason: Option<String>,
    /// When to repeat a call that is pending. Defaults to 5.
    pub retry_after_seconds: Option<f64>,
    /// What is wrong with the config.
    pub faults: Option<Vec<ConfigFault>>,
    /// What the config gives.
    #[serde(flatten)]
    pub description: Description,
    /// Every server that the provider made and can see.
    pub servers: Option<Vec<ListedServer>>,
}

impl From<Outcome> for Reply {
    fn from(result: Outcome) -> Self {
        Self {
            result,
            server: None,
            infrastructure: None,
            message: None,
            reason: None,
            retry_after_seconds: None,
            faults: None,
            description: Description::default(),
            servers: None,
        }
    }
}

/// One thing that is wrong with a config.
#[derive(Debug, Deserialize, Serialize, JsonSchema)]
pub struct ConfigFault {
    /// A path within the config, such as `disks[0].size`. It is empty for the whole config.
    #[serde(default)]
    pub field: String,
    /// What is wrong there.
    pub message: String,
}

/// What a provider answers with any status but 200.
#[derive(Debug, Deserialize, Serialize, JsonSchema)]
pub struct ErrorReply {
    /// What went wrong, for people.
    pub message: String,
}

/// What a provider says about itself.
#[derive(Debug, Deserialize, Serialize, JsonSchema)]
pub struct Info {
    /// The versions of the protocol that it serves.
    pub versions: Vec<String>,
    /// The kinds of config that it serves.
    pub kinds: Vec<String>,
}
