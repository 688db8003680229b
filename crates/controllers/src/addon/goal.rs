//! Decides whether an add-on is to be applied to a Cluster, removed from it, or neither.

use crate::metadata::is_deleting;
use kube::ResourceExt;
use slipway_api::v1beta1::{AddonClusterStatus, Cluster, ClusterAddon};

/// What an add-on has to do in one cluster.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Goal {
    Apply,
    Remove,
}

/// Returns `None` if the add-on has nothing to do in the Cluster. A Cluster that is being deleted
/// keeps its add-ons to the end.
pub(crate) fn goal(addon: &ClusterAddon, cluster: &Cluster) -> Option<Goal> {
    if is_deleting(cluster) {
        return None;
    }
    if !is_deleting(addon) && addon.spec.cluster_selector.matches(cluster.labels()) {
        return Some(Goal::Apply);
    }
    let was_applied = status_row(addon, cluster).is_some_and(|row| row.inventory.is_some());
    (was_applied && addon.spec.deletes_objects()).then_some(Goal::Remove)
}

/// What the add-on's status says about the Cluster.
pub(super) fn status_row<'a>(
    addon: &'a ClusterAddon,
    cluster: &Cluster,
) -> Option<&'a AddonClusterStatus> {
    let name = cluster.metadata.name.as_ref()?;
    addon
        .status
        .as_ref()?
        .clusters
        .iter()
        .find(|row| row.name == *name)
}
