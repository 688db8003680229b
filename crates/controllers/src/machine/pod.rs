//! The part of a Pod that a drain reads. The whole type costs memory, most of all for the code that decodes it.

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
        let is_any_or = |field: &Option<String>, wanted: &str| {
            matches!(field.as_deref(), None | Some("")) || field.as_deref() == Some(wanted)
        };
        self.spec.tolerations.iter().any(|toleration| {
            is_any_or(&toleration.key, "node.kubernetes.io/unschedulable")
                && is_any_or(&toleration.effect, "NoSchedule")
        })
    }

    /// The names of its PersistentVolumeClaims.
    pub(super) fn claims(&self) -> Vec<String> {
        let names =
            self.spec
                .volumes
                .iter()
                .filter_map(|volume| match &volume.persistent_volume_claim {
                    Some(claim) => Some(claim.claim_name.clone()),
                    None => volume
                        .ephemeral
                        .map(|_| format!("{}-{}", self.name_any(), volume.name)),
                });
        names.collect()
    }
}
