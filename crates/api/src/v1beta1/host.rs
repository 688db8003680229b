//! The Host kind.

use crate::{is_default, non_empty};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use slipway_core::Conditions;

/// How to reach the server, and which Machine has it.
#[skip_serializing_none]
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[kube(group = "cluster.k8s.io", version = "v1beta1", kind = "Host", namespaced, status = "HostStatus")]
#[kube(category = "cluster-api", derive = "Default", derive = "PartialEq")]
#[kube(doc = "A server with containerd, a kubelet and kubeadm, which the SSH provider can turn into a Node.")]
#[kube(printcolumn(name = "Address", type_ = "string", json_path = ".spec.address"))]
#[kube(printcolumn(name = "State", type_ = "string", json_path = r#".status.conditions[?(@.type=="Ready")].reason"#))]
#[kube(printcolumn(name = "Machine", type_ = "string", json_path = ".spec.claimedBy"))]
#[kube(printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"))]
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
    /// The server's public key, as in /etc/ssh/ssh_host_ed25519_key.pub. Required. Any other key is refused.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub host_key: String,
    /// A script to run as root before the server joins. The Machine's version is in KUBERNETES_VERSION.
    pub prepare_script: Option<String>,
    /// The name of the Machine that has it. The provider sets this. Only the empty string frees it.
    pub claimed_by: Option<String>,
}

impl HostSpec {
    /// The SSH port, whether or not it was defaulted.
    pub fn port(&self) -> i32 {
        self.port.unwrap_or(22)
    }

    /// The user, whether or not it was defaulted.
    pub fn user(&self) -> &str {
        non_empty(&self.user).unwrap_or("root")
    }

    /// The pinned key's type and data, without the host name that `ssh-keyscan` puts before them or a comment after.
    pub fn public_key(&self) -> Option<String> {
        let words = Vec::from_iter(self.host_key.split_whitespace());
        let is_key =
            |pair: &&[&str]| ["ssh-", "ecdsa-"].iter().any(|it| pair[0].starts_with(it)) && pair[1].starts_with("AAAA");
        match Vec::from_iter(words.windows(2).filter(is_key))[..] {
            [key] => Some(key.join(" ")),
            _ => None,
        }
    }

    /// The name of the Machine that has it, if any does.
    pub fn claimed_by(&self) -> Option<&str> {
        non_empty(&self.claimed_by)
    }
}

/// One key of a Secret in the same namespace.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct SecretKey {
    /// The Secret's name.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub name: String,
    /// The key. Defaults to ssh-privatekey.
    pub key: Option<String>,
}

impl SecretKey {
    /// The key, whether or not it was defaulted.
    pub fn key(&self) -> &str {
        non_empty(&self.key).unwrap_or("ssh-privatekey")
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
