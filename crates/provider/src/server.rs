//! What a provider says about a server.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use slipway_api::v1beta1::NodeAddress;
use slipway_core::Opaque;

/// What a provider observed of a server. The controller copies it into the Machine's status.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Server {
    /// The ID that its Node will have in `spec.providerID`.
    ///
    /// If this is empty or the Node has no ID, the Node is recognized by its annotation
    /// `cluster.k8s.io/machine`, or by `addresses`. Otherwise it is not drained.
    #[serde(rename = "providerID")]
    #[schemars(
        description = "The ID that its Node will have. It starts with the Provider's providerIDPrefix."
    )]
    pub provider_id: String,
    /// Its addresses. If there are none, the Machine shows its Node's.
    #[serde(default)]
    pub addresses: Vec<NodeAddress>,
    /// Anything to show in the Machine's `status.providerStatus`. A restore loses it.
    pub status: Option<Opaque>,
}

impl Server {
    /// A server of which only the ID is known.
    pub fn new(provider_id: impl Into<String>) -> Self {
        Self {
            provider_id: provider_id.into(),
            addresses: Vec::new(),
            status: None,
        }
    }
}
