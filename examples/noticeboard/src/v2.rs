//! The version that Notices are stored in. The rules and the controller know only this one.
//!
//! The doc comments below become the CRD's descriptions, which `kubectl explain` shows. Every field
//! is optional, even the title, so that the API server does not refuse a Notice before the
//! validator can list all its faults.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use slipway_framework::prelude::*;

/// What to tell people.
#[derive(CustomResource, Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[kube(
    group = "noticeboard.example.com",
    version = "v2",
    kind = "Notice",
    namespaced,
    status = "NoticeStatus"
)]
#[kube(doc = "A message for people who log in.")]
// This points the derive at the framework's re-exports, so that this crate needs no dependency on
// kube or k8s-openapi.
#[kube(crates(kube = "kube", kube_core = "kube::core", k8s_openapi = "k8s_openapi"))]
pub struct NoticeSpec {
    /// One line.
    pub title: Option<String>,
    /// The rest.
    pub text: Option<String>,
    /// `Info`, which is the default, or `Warning`.
    pub severity: Option<String>,
}

/// What became of a notice.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
pub struct NoticeStatus {
    /// `Ready` says whether it is published.
    #[serde(default)]
    pub conditions: Conditions,
}
