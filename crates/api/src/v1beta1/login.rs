//! How to log in to a server over SSH.

use crate::unset::{is_default, non_empty};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

/// An SSH server, the user to log in as, and how to know the server. The fields mean what a Host's do.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Login {
    /// Its IP address or DNS name. Required.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub address: String,
    /// Its SSH port. Defaults to 22.
    pub port: Option<i32>,
    /// The user to log in as. Defaults to root.
    pub user: Option<String>,
    /// The user's private key, without a passphrase.
    #[serde(skip_serializing_if = "is_default")]
    pub key_secret: SecretKey,
    /// The server's public key. This or hostCA is required.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub host_key: String,
    /// The public key of the CA that signed the server's host certificate.
    #[serde(rename = "hostCA")]
    pub host_ca: Option<String>,
    /// The name that the host certificate must be for. Defaults to the address.
    pub host_key_alias: Option<String>,
}

impl Login {
    /// The SSH port, or 22 if unset.
    pub fn port(&self) -> i32 {
        self.port.unwrap_or(22)
    }

    /// The user, or `root` if unset.
    pub fn user(&self) -> &str {
        non_empty(&self.user).unwrap_or("root")
    }

    /// Whether the server is verified by a host certificate, and not by its own key.
    pub fn has_ca(&self) -> bool {
        non_empty(&self.host_ca).is_some()
    }

    /// The name that the host certificate must be for.
    pub fn principal(&self) -> &str {
        non_empty(&self.host_key_alias).unwrap_or(&self.address)
    }

    /// The CA's public key if one is set, and otherwise the server's, as `TYPE DATA`. Returns
    /// `None` unless the field holds exactly one key.
    ///
    /// The host name that `ssh-keyscan` and `known_hosts` put before a key is left out, and so is a
    /// comment after it.
    pub fn trusted_key(&self) -> Option<String> {
        let text = non_empty(&self.host_ca).unwrap_or(&self.host_key);
        let words: Vec<&str> = text.split_whitespace().collect();
        let keys: Vec<&[&str]> = words
            .windows(2)
            .filter(|pair| is_public_key(pair[0], pair[1]))
            .collect();
        match keys[..] {
            [key] => Some(key.join(" ")),
            _ => None,
        }
    }
}

/// Whether two words look like the type and the data of an OpenSSH public key.
fn is_public_key(type_: &str, data: &str) -> bool {
    // The data is base64, and starts with the length of the type as four bytes.
    (type_.starts_with("ssh-") || type_.starts_with("ecdsa-")) && data.starts_with("AAAA")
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
    /// The key that holds a user certificate for it, such as the file id_ed25519-cert.pub.
    pub certificate_key: Option<String>,
}

impl SecretKey {
    /// The key within the Secret, or `ssh-privatekey` if unset.
    pub fn key(&self) -> &str {
        non_empty(&self.key).unwrap_or("ssh-privatekey")
    }
}
