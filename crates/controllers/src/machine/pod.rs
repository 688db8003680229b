//! The part of a Pod that a drain reads.
//!
//! k8s-openapi's whole type would cost memory, most of all for the code that decodes it.

use k8s_openapi::api::core::v1 as core;
use kube::{
    Api, Client, Resource, ResourceExt,
    api::{ListParams, ObjectMeta},
};
use serde::{Deserialize, de::IgnoredAny};
use slipway_provider::Node;

#[derive(Resource, Clone, Debug, Default, Deserialize)]
#[resource(inherit = core::Pod)]
#[serde(default)]
pub(super) struct Pod {
    pub(super) metadata: ObjectMeta,
    spec: Spec,
    status: Status,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Spec {
    volumes: Vec<Volume>,
    tolerations: Vec<core::Toleration>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Volume {
    name: String,
    persistent_volume_claim: Option<core::PersistentVolumeClaimVolumeSource>,
    ephemeral: Option<IgnoredAny>,
}

#[derive(Clone, Debug, Default, Deserialize)]
struct Status {
    phase: Option<String>,
}

impl Pod {
    pub(super) async fn all_on(node: &Node, client: &Client) -> kube::Result<Vec<Self>> {
        let on_node = ListParams::default().fields(&format!("spec.nodeName={}", node.name_any()));
        Ok(Api::all(client.clone()).list(&on_node).await?.items)
    }

    pub(super) fn has_ended(&self) -> bool {
        matches!(self.status.phase.as_deref(), Some("Succeeded" | "Failed"))
    }

    /// Whether the scheduler would put it on a cordoned Node.
    pub(super) fn tolerates_cordon(&self) -> bool {
        self.spec.tolerations.iter().any(|toleration| {
            tolerates(
                toleration.key.as_deref(),
                "node.kubernetes.io/unschedulable",
            ) && tolerates(toleration.effect.as_deref(), "NoSchedule")
        })
    }

    /// The names of its PersistentVolumeClaims, including those of ephemeral volumes.
    pub(super) fn claims(&self) -> Vec<String> {
        let mut names = Vec::new();
        for volume in &self.spec.volumes {
            if let Some(claim) = &volume.persistent_volume_claim {
                names.push(claim.claim_name.clone());
            } else if volume.ephemeral.is_some() {
                names.push(format!("{}-{}", self.name_any(), volume.name));
            }
        }
        names
    }
}

/// Whether a toleration's key or effect matches that of a taint. An empty one matches any.
fn tolerates(field: Option<&str>, of_taint: &str) -> bool {
    field.is_none_or(|field| field.is_empty() || field == of_taint)
}
