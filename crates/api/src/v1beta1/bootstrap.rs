//! What a new server does before it is a Node.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use std::collections::BTreeMap;

/// Files and commands for a server that boots with cloud-init, and settings for its kubeadm join.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Bootstrap {
    /// Files to write, before any command runs.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<BootstrapFile>,
    /// Scripts to run as root before the join. The first that fails stops it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pre_join_commands: Vec<BootstrapCommand>,
    /// Scripts to run as root after the join.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub post_join_commands: Vec<BootstrapCommand>,
    /// Settings for kubeadm join.
    #[serde(flatten)]
    pub join: JoinSettings,
}

/// A file on the server.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct BootstrapFile {
    /// Its absolute path. Required.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub path: String,
    /// Its text. Set this or secretRef.
    pub content: Option<String>,
    /// The Secret that holds it.
    pub secret_ref: Option<SecretValue>,
    /// Its owner, as USER or USER:GROUP, which the image must have. Defaults to root.
    pub owner: Option<String>,
    /// Its mode, in octal. Defaults to 0644, or to 0600 with secretRef.
    pub permissions: Option<String>,
}

/// A script, for sh -e unless it has a #! line. The Machine's version is in KUBERNETES_VERSION.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct BootstrapCommand {
    /// Its text. Set this or secretRef.
    pub run: Option<String>,
    /// The Secret that holds it.
    pub secret_ref: Option<SecretValue>,
}

/// One value of a Secret in the same namespace.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct SecretValue {
    /// The Secret's name. Required.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub name: String,
    /// The key. Required.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub key: String,
}

/// Settings for kubeadm join.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct JoinSettings {
    /// The container runtime's socket, such as unix:///run/containerd/containerd.sock, where there are several.
    pub cri_socket: Option<String>,
    /// The checks of kubeadm join whose failure is only a warning, such as Swap.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ignore_preflight_errors: Vec<String>,
    /// More flags for the kubelet, without their leading dashes.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub kubelet_extra_args: BTreeMap<String, String>,
}

impl Bootstrap {
    /// The most bytes that the files and the commands may have in all.
    pub const MAX_BYTES: usize = 256 * 1024;
}

impl JoinSettings {
    /// The container runtime's socket, as one line. It is empty if kubeadm is to find the runtime.
    pub fn cri_socket(&self) -> &str {
        self.cri_socket
            .as_deref()
            .and_then(|socket| socket.lines().next())
            .unwrap_or_default()
    }
}
