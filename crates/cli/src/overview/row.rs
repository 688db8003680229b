//! One object in the tree.

use jiff::Timestamp;
use kube::{Resource, ResourceExt};
use serde::Serialize;
use slipway_api::well_known::GROUP;
use slipway_controllers::inspect::original_creation_time;
use std::fmt;

/// The kinds in the tree, from the top down.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[non_exhaustive]
pub enum Kind {
    /// A Cluster.
    Cluster,
    /// A ClusterAddon. Under a Cluster, the row is about that Cluster alone.
    ClusterAddon,
    /// A ControlPlane.
    ControlPlane,
    /// A MachineDeployment.
    MachineDeployment,
    /// A MachineSet.
    MachineSet,
    /// A Machine.
    Machine,
    /// A Node, as its Machine's status describes it.
    Node,
    /// A Provider.
    Provider,
    /// A server that its provider lists, and that no Machine has. Its name is its provider ID.
    Server,
}

impl Kind {
    /// Parses any name that kubectl accepts for one of our kinds, such as `md` or
    /// `machines.cluster.k8s.io`.
    pub fn from_name(text: &str) -> Option<Self> {
        let text = text.to_ascii_lowercase();
        let (resource, group) = text.split_once('.').unwrap_or((&text, GROUP));
        let kind = match resource {
            "cl" | "cluster" | "clusters" => Self::Cluster,
            "addon" | "clusteraddon" | "clusteraddons" => Self::ClusterAddon,
            "controlplane" | "controlplanes" => Self::ControlPlane,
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

/// An object, its health, and the objects below it. `slipway status -o json` prints these.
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
    /// Whether there is nothing to wait for in this object. It says nothing about the children.
    pub healthy: bool,
    /// Why it is not ready, or else what is worth knowing, as one word.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub reason: String,
    /// The reason as a sentence, for people.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// The size of a control plane, a set or a deployment.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replicas: Option<Replicas>,
    /// A Machine's phase.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub phase: Option<String>,
    /// The kubelet's version: as reported for a Node, and as asked for otherwise.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// When it was first created. A Node's creation time is not known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub created: Option<Timestamp>,
    /// The objects below it.
    pub children: Vec<Row>,
}

/// The size of a control plane, a set or a deployment.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Replicas {
    /// How many Machines have been ready for minReadySeconds, or are healthy members.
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
        let namespace = object.namespace().unwrap_or_default();
        Self {
            created: Some(original_creation_time(object)),
            ..Self::new(kind, &namespace, &object.name_any())
        }
    }

    /// Sets whether the object is ready, and why. It is then healthy exactly if it is ready.
    pub(super) fn with_status(
        self,
        ready: impl Into<Option<bool>>,
        reason: &str,
        message: &str,
    ) -> Self {
        let ready = ready.into();
        Self {
            ready,
            healthy: ready == Some(true),
            reason: reason.to_owned(),
            message: message.to_owned(),
            ..self
        }
    }

    /// This row and every row below it, each before its children.
    pub fn walk(&self) -> Vec<&Self> {
        let mut rows = vec![self];
        for child in &self.children {
            rows.extend(child.walk());
        }
        rows
    }
}
