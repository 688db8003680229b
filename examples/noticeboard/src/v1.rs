//! The first version, which is still served for clients that have not moved to v2.
//!
//! An older version needs only its types. The `Conversion` in `lib.rs` says how it differs from v2.

use crate::v2::NoticeStatus;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use slipway_framework::prelude::*;

/// What to tell people.
#[derive(CustomResource, Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[kube(
    group = "noticeboard.example.com",
    version = "v1",
    kind = "Notice",
    namespaced,
    status = "NoticeStatus"
)]
#[kube(doc = "A message for people who log in.")]
#[kube(crates(kube = "kube", kube_core = "kube::core", k8s_openapi = "k8s_openapi"))]
pub struct NoticeSpec {
    /// The message. v2 splits it into `title` and `text`.
    pub message: Option<Message>,
}

/// A subject and a body.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
pub struct Message {
    /// One line.
    pub subject: Option<String>,
    /// The rest.
    pub body: Option<String>,
}
