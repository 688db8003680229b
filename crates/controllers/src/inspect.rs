//! What a tool needs to read the objects as the controllers do.
//!
//! `slipway status` and `slipway rollout` must agree with the controllers on which Cluster an
//! object belongs to, and on which MachineSet is a deployment's current revision. This module
//! gives them the controllers' own rules. Nothing in it does I/O.

use crate::{
    addon,
    claim::Claim,
    placement::{self, Placement},
    pool::restore::WAITING_FOR_RESTORE,
    protection::PROTECTED,
};
use kube::ResourceExt;
use slipway_api::v1beta1::{Cluster, ClusterAddon, Machine, MachineTemplate};
use slipway_core::{Condition, Opaque};
use std::sync::Arc;

pub use crate::{
    fleet::is_paused,
    machine_deployment::revisions::{
        age_order, current_set, pinned_config, revision, revision_template,
    },
    moving::is_moving,
    origin::original_creation_time,
    ownership::controller_of,
    workloads::parse_kubeconfig,
};

/// The name of a Machine's Cluster, given all the `clusters` of its namespace.
///
/// That is the Cluster that the controller recorded on the Machine, or else the one that its label
/// names, or else the namespace's only one. The Cluster of that name may not exist.
pub fn cluster_of_machine(machine: &Machine, clusters: &[Arc<Cluster>]) -> Option<String> {
    placement::cluster_of_machine(machine, || placement::only_cluster(clusters))
}

/// The name of the Cluster of a MachineSet or a MachineDeployment, given all the `clusters` of its
/// namespace.
///
/// A pool without a cluster label belongs where its `machines` are recorded to be. For a set that
/// a deployment controls, pass the Machines of all that deployment's sets.
pub fn cluster_of_pool<'a>(
    pool: &impl ResourceExt,
    template: &MachineTemplate,
    machines: impl IntoIterator<Item = &'a Machine>,
    clusters: &[Arc<Cluster>],
) -> Option<String> {
    placement::cluster_of_pool(
        pool,
        template,
        || machines.into_iter().find_map(Placement::of),
        || placement::only_cluster(clusters),
    )
}

/// The provider configuration that a Machine's server was built with. `None` if no provider has
/// claimed the Machine.
pub fn claimed_config(machine: &Machine) -> Option<Opaque> {
    let claim = Claim::of(machine, &machine.spec.provider)?;
    Some(claim.config)
}

/// Whether an add-on has objects to apply to a Cluster, or to remove from it.
pub fn addon_targets(addon: &ClusterAddon, cluster: &Cluster) -> bool {
    addon::goal(addon, cluster).is_some()
}

/// Whether a deployment's `Ready` condition says that protected Machines or an unfinished restore
/// block its rollout. The replica counts do not explain such a wait.
pub fn is_rollout_blocked(ready: &Condition) -> bool {
    ready.reason == PROTECTED || ready.reason == WAITING_FOR_RESTORE
}

/// The part of a deployment's `Ready` message that follows the replica counts. It names the old and
/// the new Machines, and the one that the rollout waits for.
pub fn rollout_details(ready: &Condition) -> Option<&str> {
    let (_counts, details) = ready.message.split_once("; ")?;
    Some(details)
}
