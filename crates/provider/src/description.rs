//! What a provider can say about a configuration before any server is built from it.

use crate::{Error, Secrets};
use k8s_openapi::api::core::v1::Secret;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use slipway_operator::Key;

/// Where servers of a configuration can be built, and how large they are.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Description {
    /// The zones that pools should spread over. Each must be a valid label value.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub failure_domains: Vec<String>,
    /// The size of each server, with which the cluster autoscaler can grow an empty pool.
    pub capacity: Option<Capacity>,
}

/// What a Node offers, as Kubernetes quantities.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Capacity {
    /// Such as `4`.
    pub cpu: String,
    /// Such as `16Gi`.
    pub memory: String,
}

impl Capacity {
    /// A capacity of these two quantities.
    pub fn new(cpu: impl Into<String>, memory: impl Into<String>) -> Self {
        Self {
            cpu: cpu.into(),
            memory: memory.into(),
        }
    }
}

/// The namespace that a call is for, if the call is about no single Machine.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct NamespaceRequest<'a> {
    /// It is empty when a provider that declares no Secrets is asked for its servers.
    pub namespace: &'a str,
    pub(crate) secrets: &'a Secrets,
}

impl<'a> NamespaceRequest<'a> {
    /// A request for this namespace.
    pub fn new(namespace: &'a str, secrets: &'a Secrets) -> Self {
        Self { namespace, secrets }
    }

    /// Reads a Secret of the namespace.
    pub async fn secret(&self, name: &str) -> Result<Option<Secret>, Error> {
        Ok(self.secrets.get(&Key::new(self.namespace, name)).await?)
    }
}
