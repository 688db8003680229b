//! Finds the volumes that still have to detach from a drained Node.

use super::pod::Pod;
use crate::{
    metadata::namespace_of,
    report::{Wait, listed},
};
use k8s_openapi::api::core::v1::{
    CSIPersistentVolumeSource, PersistentVolume, PersistentVolumeClaim,
};
use kube::{Api, Client, Resource, api::ObjectMeta};
use serde::Deserialize;
use slipway_provider::Node;
use std::sync::Arc;

/// The part of a PersistentVolume that says how a Node lists it.
#[derive(Resource, Clone, Debug, Deserialize)]
#[resource(inherit = PersistentVolume)]
struct Volume {
    metadata: ObjectMeta,
    spec: VolumeSpec,
}

#[derive(Clone, Debug, Deserialize)]
struct VolumeSpec {
    csi: Option<CSIPersistentVolumeSource>,
}

/// Returns `None` once no volume is left to wait for. The volumes of Pods that stay on the Node,
/// such as a DaemonSet's, do not count, since they would never detach.
pub(super) async fn check(client: &Client, nodes: &[Arc<Node>]) -> kube::Result<Option<Wait>> {
    let mut attached = Vec::new();
    for node in nodes {
        attached.extend(volumes_to_detach(client, node).await?);
    }
    if attached.is_empty() {
        return Ok(None);
    }
    let message = format!("waiting for volumes to detach: {}", listed(&attached));
    Ok(Some(Wait::new("WaitingForVolumes", message)))
}

async fn volumes_to_detach<'a>(client: &Client, node: &'a Node) -> kube::Result<Vec<&'a str>> {
    let mut attached: Vec<&str> = node
        .status
        .volumes_attached
        .iter()
        .map(|volume| volume.name.as_str())
        .collect();

    for pod in Pod::all_on(node, client).await? {
        // A Pod that has ended stays on the Node, but gives up its volumes.
        if pod.has_ended() {
            continue;
        }
        for claim in pod.claims() {
            let in_use = attachment_name(client, namespace_of(&pod), &claim).await?;
            attached.retain(|name| Some(*name) != in_use.as_deref());
        }
    }
    Ok(attached)
}

/// The name under which a Node lists a claim's volume, if that is a CSI volume.
async fn attachment_name(
    client: &Client,
    namespace: &str,
    claim: &str,
) -> kube::Result<Option<String>> {
    let claim = Api::<PersistentVolumeClaim>::namespaced(client.clone(), namespace)
        .get_opt(claim)
        .await?;
    let Some(volume) = claim.and_then(|claim| claim.spec?.volume_name) else {
        return Ok(None);
    };
    let source = Api::<Volume>::all(client.clone())
        .get_opt(&volume)
        .await?
        .and_then(|volume| volume.spec.csi);
    Ok(source.map(|csi| format!("kubernetes.io/csi/{}^{}", csi.driver, csi.volume_handle)))
}
