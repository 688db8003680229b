//! Which Cluster a Machine belongs to, and which cluster its Node joins.

use kube::ResourceExt;
use serde::{Deserialize, Serialize};
use slipway_api::well_known::{annotation, label};

/// Recorded when a Machine is first served, so that a second Cluster or a lost Secret cannot move it.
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
        object.annotations().get(annotation::PLACEMENT).map(|record| serde_json::from_str(record)).transpose()
    }

    pub(crate) fn of(object: &impl ResourceExt) -> Option<Self> {
        Self::read(object).ok().flatten()
    }

    pub(crate) fn record(&self, object: &mut impl ResourceExt) {
        object.annotations_mut().insert(annotation::PLACEMENT.to_owned(), serde_json::json!(self).to_string());
    }
}

pub(crate) fn cluster_label(labels: &std::collections::BTreeMap<String, String>) -> Option<&String> {
    labels.get(label::CLUSTER_NAME).filter(|name| !name.is_empty())
}
