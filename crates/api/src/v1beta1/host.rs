//! The Host kind.

use super::{
    bootstrap::JoinSettings,
    login::{Login, SecretKey},
};
use crate::unset::{is_default, non_empty};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use slipway_core::Conditions;

/// How to reach the server, and which Machine has it.
#[skip_serializing_none]
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[kube(
    group = "cluster.k8s.io",
    version = "v1beta1",
    kind = "Host",
    namespaced,
    status = "HostStatus"
)]
#[kube(category = "cluster-api", derive = "Default", derive = "PartialEq")]
#[kube(
    doc = "A server with containerd, a kubelet and kubeadm, which the SSH provider can turn into a Node."
)]
#[kube(printcolumn(name = "Address", type_ = "string", json_path = ".spec.address"))]
#[kube(printcolumn(
    name = "State",
    type_ = "string",
    json_path = r#".status.conditions[?(@.type=="Ready")].reason"#
))]
#[kube(printcolumn(name = "Machine", type_ = "string", json_path = ".spec.claimedBy"))]
#[kube(printcolumn(
    name = "Age",
    type_ = "date",
    json_path = ".metadata.creationTimestamp"
))]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct HostSpec {
    /// Its IP address or DNS name. Required.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub address: String,
    /// Its SSH port. Defaults to 22.
    pub port: Option<i32>,
    /// The user to log in as. Defaults to root. Any other must be able to use sudo without a password.
    pub user: Option<String>,
    /// The user's private key, without a passphrase. Required.
    #[serde(skip_serializing_if = "is_default")]
    pub key_secret: SecretKey,
    /// The server's public key, as in /etc/ssh/ssh_host_ed25519_key.pub. Any other key is refused. This or hostCA
    /// is required.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub host_key: String,
    /// The public key of the CA that signed the server's host certificate, in place of hostKey.
    #[serde(rename = "hostCA")]
    pub host_ca: Option<String>,
    /// The name that the host certificate must be for. Defaults to the address.
    pub host_key_alias: Option<String>,
    /// A server to connect through. Its key defaults to this Host's.
    pub jump_host: Option<Login>,
    /// Settings for kubeadm join.
    #[serde(flatten)]
    pub join: JoinSettings,
    /// A script to run as root before the server joins. The Machine's version is in KUBERNETES_VERSION.
    pub prepare_script: Option<String>,
    /// The name of the Machine that has it. The provider sets this. Only the empty string frees it.
    pub claimed_by: Option<String>,
}

impl HostSpec {
    /// How to log in to the server itself.
    pub fn login(&self) -> Login {
        Login {
            address: self.address.clone(),
            port: self.port,
            user: self.user.clone(),
            key_secret: self.key_secret.clone(),
            host_key: self.host_key.clone(),
            host_ca: self.host_ca.clone(),
            host_key_alias: self.host_key_alias.clone(),
        }
    }

    /// How to log in to the jump host, if there is one.
    pub fn jump_login(&self) -> Option<Login> {
        let mut login = self.jump_host.clone()?;
        if login.key_secret.name.is_empty() {
            login.key_secret = self.key_secret.clone();
        }
        Some(login)
    }

    /// The name of the Machine that has claimed the Host, or `None` if it is free.
    pub fn claimed_by(&self) -> Option<&str> {
        non_empty(&self.claimed_by)
    }
}

/// The observed state of a Host.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct HostStatus {
    /// Ready, with the reason Free or Claimed. It is false, as Stranded, while its Machine does not exist.
    #[serde(skip_serializing_if = "Conditions::is_empty")]
    pub conditions: Conditions,
    /// The generation that this status describes.
    pub observed_generation: Option<i64>,
}
