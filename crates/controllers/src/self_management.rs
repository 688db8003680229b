//! Keeps a cluster that manages itself from deleting itself, which would stop halfway.

use crate::report::Wait;
use kube::{Api, Client, ResourceExt, api::ListParams};
use slipway_api::{
    v1beta1::Machine,
    well_known::{annotation, label},
};
use slipway_core::{Fault, Path, has_marker};
use slipway_operator::{Key, live};
use slipway_provider::Node;

/// What the deletion of this Cluster waits for, if a member of its ControlPlane is a Node of the
/// manager's own cluster. Nodes are compared by UID, since another cluster may use the same names.
pub(crate) async fn check(client: &Client, cluster: &Key) -> kube::Result<Option<Wait>> {
    if slipway_core::names::check_value(Path::default(), cluster.name()).is_some() {
        return Ok(None);
    }
    let members =
        ListParams::default().labels(&format!("{}={}", label::CONTROL_PLANE, cluster.name()));
    let machines = Api::<Machine>::namespaced(client.clone(), cluster.namespace());

    for machine in machines.list(&members).await? {
        if let Some(linked) = machine.status.and_then(|status| status.node_ref)
            && let Some(name) = &linked.name
            && let Some(node) = live::get::<Node>(client, &Key::new("", name)).await?
            && node.uid() == linked.uid
        {
            let message =
                "this cluster manages itself, so only `slipway delete cluster` can take it down";
            return Ok(Some(Wait::new("SelfManaged", message)));
        }
    }
    Ok(None)
}

/// Why admission refuses to delete this Cluster or ControlPlane, if it does.
pub(crate) async fn check_deletion<K: ResourceExt>(
    client: Client,
    object: K,
) -> kube::Result<Option<Fault>> {
    let destroys_nothing =
        has_marker(&object, annotation::ABANDON) || object.finalizers().is_empty();
    if destroys_nothing || object.meta().deletion_timestamp.is_some() {
        return Ok(None);
    }
    let wait = check(&client, &Key::of(&object)).await?;
    Ok(wait.map(|wait| Fault::forbidden(Path::new("metadata"), wait.message)))
}
