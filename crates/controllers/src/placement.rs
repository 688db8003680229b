//! Which Cluster a Machine belongs to, and which cluster its Node joins.

use kube::ResourceExt;
use serde::{Deserialize, Serialize};
use slipway_api::{
    v1beta1::{Cluster, Machine, MachineTemplate},
    well_known::{annotation, label},
};
use std::sync::Arc;

/// Recorded when a Machine is first served, so that a second Cluster or a lost Secret cannot move it.
///
/// A Cluster gets one too, with only `remote`, once its kubeconfig has worked. An unlabelled pool copies its Machines'.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub(crate) struct Placement {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) cluster: Option<String>,
    /// Whether the Node joins the cluster of that Cluster's kubeconfig Secret, and not the manager's own.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) remote: bool,
}

impl Placement {
    /// An error if the annotation is there but damaged. Guessing could put a Node in the wrong cluster.
    pub(crate) fn read(object: &impl ResourceExt) -> serde_json::Result<Option<Self>> {
        object
            .annotations()
            .get(annotation::PLACEMENT)
            .map(|record| serde_json::from_str(record))
            .transpose()
    }

    pub(crate) fn of(object: &impl ResourceExt) -> Option<Self> {
        Self::read(object).ok().flatten()
    }

    pub(crate) fn is_remote(object: &impl ResourceExt) -> bool {
        Self::of(object).is_some_and(|placement| placement.remote)
    }

    pub(crate) fn record(&self, object: &mut impl ResourceExt) {
        object.annotations_mut().insert(
            annotation::PLACEMENT.to_owned(),
            serde_json::json!(self).to_string(),
        );
    }
}

pub(crate) fn cluster_label(
    labels: &std::collections::BTreeMap<String, String>,
) -> Option<&String> {
    labels
        .get(label::CLUSTER_NAME)
        .filter(|name| !name.is_empty())
}

/// The Cluster that a pool's template names, or else its own label.
pub(crate) fn pool_label<'a>(
    pool: &'a impl ResourceExt,
    template: &'a MachineTemplate,
) -> Option<&'a String> {
    cluster_label(&template.metadata.labels).or(cluster_label(pool.labels()))
}

/// The name of a Machine's Cluster: as recorded, else by its label, else the namespace's only one.
pub(crate) fn cluster_of_machine(
    machine: &Machine,
    only_cluster: impl FnOnce() -> Option<String>,
) -> Option<String> {
    match Placement::of(machine) {
        Some(placement) => placement.cluster,
        None => cluster_label(machine.labels())
            .cloned()
            .or_else(only_cluster),
    }
}

/// An unlabelled pool belongs where its Machines are on record, or else were, whatever Clusters have come since.
pub(crate) fn cluster_of_pool(
    pool: &impl ResourceExt,
    template: &MachineTemplate,
    on_record: impl FnOnce() -> Option<Placement>,
    only_cluster: impl FnOnce() -> Option<String>,
) -> Option<String> {
    match pool_label(pool, template) {
        Some(name) => Some(name.clone()),
        None => on_record()
            .or_else(|| Placement::of(pool))
            .map_or_else(only_cluster, |placement| placement.cluster),
    }
}

pub(crate) fn only_cluster(in_namespace: &[Arc<Cluster>]) -> Option<String> {
    match in_namespace {
        [only] => Some(only.name_any()),
        _ => None,
    }
}
