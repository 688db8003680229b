//! The ClusterAddon kind.

use crate::{
    unset::{is_default, non_empty},
    version_range::VersionRange,
};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use slipway_core::{Conditions, LabelSelector};

/// Which manifests go to which clusters.
#[skip_serializing_none]
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[kube(
    group = "cluster.k8s.io",
    version = "v1beta1",
    kind = "ClusterAddon",
    namespaced
)]
#[kube(
    shortname = "addon",
    category = "cluster-api",
    derive = "Default",
    derive = "PartialEq"
)]
#[kube(
    doc = "Keeps manifests from ConfigMaps and Secrets applied to the workload clusters that it selects."
)]
#[kube(status = "ClusterAddonStatus")]
#[kube(printcolumn(
    name = "Clusters",
    type_ = "integer",
    json_path = ".status.selectedClusters"
))]
#[kube(printcolumn(
    name = "Applied",
    type_ = "integer",
    json_path = ".status.appliedClusters"
))]
#[kube(printcolumn(
    name = "State",
    type_ = "string",
    json_path = r#".status.conditions[?(@.type=="Ready")].reason"#
))]
#[kube(printcolumn(
    name = "Age",
    type_ = "date",
    json_path = ".metadata.creationTimestamp"
))]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ClusterAddonSpec {
    /// Picks Clusters of the same namespace. Required. Each needs a kubeconfig Secret.
    #[serde(skip_serializing_if = "is_default")]
    pub cluster_selector: LabelSelector,
    /// Where the manifests are. Required. A cluster gets every entry that fits its version, in this order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub entries: Vec<AddonEntry>,
    /// Fields that are set on a new object and then left alone, since something else in the cluster changes them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ignore_fields: Vec<IgnoredFields>,
    /// What becomes of the applied objects when the add-on is deleted or a Cluster stops matching.
    /// Orphan, the default, leaves them in place. Delete removes them.
    pub deletion_policy: Option<String>,
    /// How often each cluster is checked for drift and for a new version. Defaults to 60, and is at least 5.
    pub resync_seconds: Option<i32>,
}

impl ClusterAddonSpec {
    pub(crate) const ORPHAN: &str = "Orphan";
    pub(crate) const DELETE: &str = "Delete";

    /// Whether the applied objects are removed when the add-on is deleted or a Cluster stops
    /// matching.
    pub fn deletes_objects(&self) -> bool {
        self.deletion_policy.as_deref() == Some(Self::DELETE)
    }

    /// The seconds between checks for drift, or the default if unset.
    pub fn resync_seconds(&self) -> i32 {
        self.resync_seconds.unwrap_or(60)
    }
}

/// One ConfigMap or Secret of the add-on's namespace. Each of its keys holds manifests, as YAML or JSON.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct AddonEntry {
    /// ConfigMap or Secret.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub kind: String,
    /// Its name.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub name: String,
    /// The API server versions that it is for, such as ">=1.25, <1.30" or "=1.29". Unset means all.
    pub kubernetes_versions: Option<String>,
}

impl AddonEntry {
    pub(crate) const KINDS: [&str; 2] = ["ConfigMap", "Secret"];

    /// Whether the entry names a Secret, and not a ConfigMap.
    pub fn is_secret(&self) -> bool {
        self.kind == "Secret"
    }

    /// Whether the entry applies only to some Kubernetes versions.
    pub fn has_range(&self) -> bool {
        non_empty(&self.kubernetes_versions).is_some()
    }

    /// Whether the entry applies to this major, minor and patch version. A malformed range matches
    /// no version.
    pub fn fits(&self, version: [u64; 3]) -> bool {
        let Some(text) = non_empty(&self.kubernetes_versions) else {
            return true;
        };
        VersionRange::parse(text).is_ok_and(|range| range.contains(version))
    }
}

/// Fields of an add-on's objects that it leaves alone.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct IgnoredFields {
    /// The kind of the objects, such as Deployment. Required.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub kind: String,
    /// Their name. Unset means any.
    pub name: Option<String>,
    /// Their namespace. Unset means any.
    pub namespace: Option<String>,
    /// JSON pointers, such as /spec/replicas. An asterisk stands for every item or key. Required.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub paths: Vec<String>,
}

/// The observed state of a ClusterAddon.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ClusterAddonStatus {
    /// How many Clusters it selects, apart from those being deleted.
    pub selected_clusters: Option<i32>,
    /// How many of them have all that they should.
    pub applied_clusters: Option<i32>,
    /// Each selected Cluster, and each that objects are still to be removed from.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub clusters: Vec<AddonClusterStatus>,
    /// Ready, Stalled and Paused.
    #[serde(skip_serializing_if = "Conditions::is_empty")]
    pub conditions: Conditions,
    /// The generation that this status describes.
    pub observed_generation: Option<i64>,
}

/// How an add-on stands in one cluster.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct AddonClusterStatus {
    /// The Cluster's name.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub name: String,
    /// Applied, or else what stands in the way, as one CamelCase word.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub state: String,
    /// The details, for people.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// The version that its API server reported.
    pub kubernetes_version: Option<String>,
    /// The entries that fit that version, each as kind/name.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub entries: Vec<String>,
    /// The ConfigMap in the workload cluster that lists the applied objects, as namespace/name.
    /// It is set before anything is written there.
    pub inventory: Option<String>,
}

impl AddonClusterStatus {
    /// The state of a cluster to which every fitting entry has been applied.
    pub const APPLIED: &str = "Applied";
    /// The states that last until someone fixes the add-on, its sources or the cluster.
    pub const FAILED_STATES: [&str; 6] = [
        "ApplyFailed",
        "DamagedRecord",
        "NoEntryFits",
        "PruneFailed",
        "SourceInvalid",
        "SourceMissing",
    ];
}
