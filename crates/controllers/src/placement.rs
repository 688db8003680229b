//! Which Cluster a Machine belongs to, and which cluster its Node joins.

use kube::ResourceExt;
use serde::{Deserialize, Serialize};
use slipway_api::{
    records::is_placed_remotely,
    v1beta1::{Cluster, Machine, MachineTemplate},
    well_known::{annotation, label},
};
use std::{collections::BTreeMap, sync::Arc};

/// Where a Machine belongs, as an annotation records it.
///
/// It is recorded before the Machine's server is built, so that a second Cluster or a lost Secret
/// cannot move the Machine. A Cluster gets one too, with only `remote`, once its kubeconfig has
/// worked. A pool without a Cluster label copies that of its Machines.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub(crate) struct Placement {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) cluster: Option<String>,
    /// Whether the Node joins the cluster of that Cluster's kubeconfig Secret, and not the
    /// manager's own.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) remote: bool,
}

impl Placement {
    /// Reads the annotation. A damaged one is an error, since a guess could put a Node in the wrong
    /// cluster.
    pub(crate) fn read(object: &impl ResourceExt) -> serde_json::Result<Option<Self>> {
        object
            .annotations()
            .get(annotation::PLACEMENT)
            .map(|record| serde_json::from_str(record))
            .transpose()
    }

    /// As [`read`](Self::read), but a damaged annotation counts as none.
    pub(crate) fn of(object: &impl ResourceExt) -> Option<Self> {
        Self::read(object).ok().flatten()
    }

    pub(crate) fn is_remote(object: &impl ResourceExt) -> bool {
        is_placed_remotely(object)
    }

    pub(crate) fn record(&self, object: &mut impl ResourceExt) {
        object.annotations_mut().insert(
            annotation::PLACEMENT.to_owned(),
            serde_json::json!(self).to_string(),
        );
    }
}

/// The Cluster that these labels name.
pub(crate) fn cluster_label(labels: &BTreeMap<String, String>) -> Option<&String> {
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

/// The name of a pool's Cluster: by its label, else as its Machines have recorded, else as it has
/// recorded itself, else the namespace's only one.
///
/// The records keep a pool in its Cluster when a second one is created in the namespace.
pub(crate) fn cluster_of_pool(
    pool: &impl ResourceExt,
    template: &MachineTemplate,
    placement_of_machines: impl FnOnce() -> Option<Placement>,
    only_cluster: impl FnOnce() -> Option<String>,
) -> Option<String> {
    if let Some(name) = pool_label(pool, template) {
        return Some(name.clone());
    }
    match placement_of_machines().or_else(|| Placement::of(pool)) {
        Some(placement) => placement.cluster,
        None => only_cluster(),
    }
}

/// The name of a namespace's Cluster, if it has exactly one.
pub(crate) fn only_cluster(in_namespace: &[Arc<Cluster>]) -> Option<String> {
    match in_namespace {
        [only] => Some(only.name_any()),
        _ => None,
    }
}
