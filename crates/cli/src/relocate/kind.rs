//! The kinds that a move takes along.

use kube::core::GroupVersion;
use slipway_api::well_known::GROUP;
use std::fmt;

/// A kind that moves. A kind comes after those that its objects need or belong to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    Secret,
    ConfigMap,
    MachineClass,
    Host,
    Cluster,
    ControlPlane,
    MachineDeployment,
    MachineSet,
    Machine,
    MachineHealthCheck,
    ClusterAddon,
}

impl Kind {
    /// A pool is listed before its members. So if a listing shows a pool as paused, it also has
    /// every member that the pool has created.
    pub(super) const ALL: [Self; 11] = [
        Self::Secret,
        Self::ConfigMap,
        Self::MachineClass,
        Self::Host,
        Self::Cluster,
        Self::ControlPlane,
        Self::MachineDeployment,
        Self::MachineSet,
        Self::Machine,
        Self::MachineHealthCheck,
        Self::ClusterAddon,
    ];

    /// Whether it is one of Slipway's kinds, and not one of Kubernetes' own.
    pub(super) fn is_ours(self) -> bool {
        !matches!(self, Self::Secret | Self::ConfigMap)
    }

    /// Whether a controller reconciles its objects. Exactly those have a status.
    pub(super) fn has_controller(self) -> bool {
        self.is_ours() && self != Self::MachineClass
    }

    pub(super) fn group(self) -> &'static str {
        if self.is_ours() { GROUP } else { "" }
    }

    pub(super) fn version(self) -> &'static str {
        if self.is_ours() { "v1beta1" } else { "v1" }
    }

    pub(super) fn api_version(self) -> String {
        GroupVersion::gv(self.group(), self.version()).api_version()
    }

    pub(super) fn plural(self) -> String {
        let ending = if self == Self::MachineClass {
            "es"
        } else {
            "s"
        };
        self.to_string().to_lowercase() + ending
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}
