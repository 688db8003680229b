//! What a Machine says about its Node.

use super::reference::ObjectReference;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use std::collections::BTreeMap;

/// Settings for the Machine's Node. Labels, annotations and taints that others put on the Node are left alone.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct NodeSettings {
    /// The name that the provider should give the Node.
    pub name: Option<String>,
    /// A prefix for the Node's name, if the name is not set.
    pub generate_name: Option<String>,
    /// Labels to keep on the Node.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    /// Annotations to keep on the Node.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: BTreeMap<String, String>,
    /// Taints to keep on the Node.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub taints: Vec<Taint>,
    /// Taints to put on the Node once, for an agent there to lift. A change to a template reaches only new Machines.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub startup_taints: Vec<Taint>,
}

/// Keeps Pods that do not tolerate it off a Node.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Taint {
    /// The taint's key, in label syntax.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub key: String,
    /// The taint's value, in label syntax.
    pub value: Option<String>,
    /// NoSchedule, PreferNoSchedule or NoExecute.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub effect: String,
    /// When a NoExecute taint was added.
    pub time_added: Option<Time>,
}

impl Taint {
    /// The taint as `key:effect`. A Node may have only one taint with each such pair.
    pub(crate) fn key_and_effect(&self) -> String {
        format!("{}:{}", self.key, self.effect)
    }
}

/// Where the kubelet's configuration comes from. Slipway passes it to the provider.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ConfigSource {
    /// The API version that 2018 clients put on this value.
    pub api_version: Option<String>,
    /// The kind that 2018 clients put on this value.
    pub kind: Option<String>,
    /// The ConfigMap, as 2018 clients name it.
    pub config_map_ref: Option<ObjectReference>,
    /// The ConfigMap and the key within it.
    pub config_map: Option<ConfigMapSource>,
}

/// A kubelet configuration in a ConfigMap.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ConfigMapSource {
    /// The ConfigMap's namespace.
    pub namespace: Option<String>,
    /// The ConfigMap's name.
    pub name: Option<String>,
    /// The ConfigMap's UID.
    pub uid: Option<String>,
    /// The revision of the ConfigMap that is meant.
    pub resource_version: Option<String>,
    /// The key that holds the configuration.
    pub kubelet_config_key: Option<String>,
}

/// One way to reach a server.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct NodeAddress {
    /// Hostname, InternalIP, ExternalIP, InternalDNS or ExternalDNS.
    #[serde(rename = "type")]
    #[serde(skip_serializing_if = "String::is_empty")]
    pub type_: String,
    /// The name or IP address.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub address: String,
}

impl NodeAddress {
    /// An address of the given type.
    pub fn new(type_: impl Into<String>, address: impl Into<String>) -> Self {
        Self {
            type_: type_.into(),
            address: address.into(),
        }
    }
}

/// One aspect of a Node's state, as the Node reports it.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct NodeCondition {
    /// The aspect, such as Ready or DiskPressure.
    #[serde(rename = "type")]
    #[serde(skip_serializing_if = "String::is_empty")]
    pub type_: String,
    /// True, False or Unknown.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub status: String,
    /// Why, as one word.
    pub reason: Option<String>,
    /// Why, for people.
    pub message: Option<String>,
    /// When the kubelet last reported. Slipway leaves this out, so that heartbeats cause no writes.
    pub last_heartbeat_time: Option<Time>,
    /// When the status last changed.
    pub last_transition_time: Option<Time>,
}
