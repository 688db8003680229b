//! One object in the tree.

use crate::{metadata::namespace_of, origin::original_creation_time};
use jiff::Timestamp;
use kube::{Resource, ResourceExt};
use serde::Serialize;
use slipway_api::well_known::GROUP;
use std::fmt;

/// The kinds in the tree, from the top down.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[non_exhaustive]
pub enum Kind {
    /// A Cluster.
    Cluster,
    /// A ClusterAddon. Under a Cluster, the row is about that Cluster alone.
    ClusterAddon,
    /// A MachineDeployment.
    MachineDeployment,
    /// A MachineSet.
    MachineSet,
    /// A Machine.
    Machine,
    /// A Node, as its Machine's status describes it.
    Node,
}

impl Kind {
    /// One of our kinds, by any name that kubectl knows it by.
    pub fn named(text: &str) -> Option<Self> {
        let text = text.to_ascii_lowercase();
        let (resource, group) = text.split_once('.').unwrap_or((&text, GROUP));
        let kind = match resource {
            "cl" | "cluster" | "clusters" => Self::Cluster,
            "addon" | "clusteraddon" | "clusteraddons" => Self::ClusterAddon,
            "md" | "machinedeployment" | "machinedeployments" => Self::MachineDeployment,
            "ms" | "machineset" | "machinesets" => Self::MachineSet,
            "ma" | "machine" | "machines" => Self::Machine,
            _ => return None,
        };
        matches!(group.strip_suffix(GROUP)?, "" | "v1alpha1." | "v1beta1.").then_some(kind)
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

/// An object, how it is doing, and the objects below it.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Row {
    /// The object's kind.
    pub kind: Kind,
    /// Its namespace. A Node has its Machine's.
    pub namespace: String,
    /// Its name.
    pub name: String,
    /// Whether it is as its spec asks. `None` if nothing current says either way.
    pub ready: Option<bool>,
    /// Whether there is nothing to wait for in this object. Its children answer for themselves.
    pub healthy: bool,
    /// Why it is not ready, or else what is worth knowing, as one word.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub reason: String,
    /// The same, for people.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// The size of a set or a deployment.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replicas: Option<Replicas>,
    /// A Machine's phase.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub phase: Option<String>,
    /// The kubelet's version: as reported for a Node, and as asked for otherwise.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// When it was first created. That is not known of a Node.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub created: Option<Timestamp>,
    /// The objects below it.
    pub children: Vec<Row>,
}

/// The size of a set or a deployment.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Replicas {
    /// How many Machines have been ready for minReadySeconds.
    pub available: i32,
    /// How many there should be.
    pub desired: i32,
}

impl Row {
    pub(super) fn new(kind: Kind, namespace: &str, name: &str) -> Self {
        Self {
            kind,
            namespace: namespace.to_owned(),
            name: name.to_owned(),
            ready: None,
            healthy: false,
            reason: String::new(),
            message: String::new(),
            replicas: None,
            phase: None,
            version: None,
            created: None,
            children: Vec::new(),
        }
    }

    pub(super) fn of(kind: Kind, object: &impl Resource) -> Self {
        Self {
            created: Some(original_creation_time(object)),
            ..Self::new(kind, namespace_of(object), &object.name_any())
        }
    }

    pub(super) fn judged(
        self,
        ready: impl Into<Option<bool>>,
        reason: &str,
        message: impl Into<String>,
    ) -> Self {
        let ready = ready.into();
        Self {
            ready,
            healthy: ready == Some(true),
            reason: reason.to_owned(),
            message: message.into(),
            ..self
        }
    }

    /// This row and every row below it, each before its children.
    pub fn walk(&self) -> Vec<&Self> {
        std::iter::once(self)
            .chain(self.children.iter().flat_map(Self::walk))
            .collect()
    }
}
