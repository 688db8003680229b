//! Picks the next step for a Cluster. These are pure functions.

use super::observe::{ApiServerState, Members, Observed};
use crate::{
    claim::{Binding, Claim, INVALID_CONFIGURATION},
    metadata::{has_finalizer, is_deleting, is_orphaning},
    origin::is_migrated,
    placement::Placement,
    protection::{PROTECTED, is_protected, own_protection},
    report::{Wait, listed},
};
use kube::{Resource, ResourceExt};
use slipway_api::{
    restore::identity,
    v1beta1::Cluster,
    well_known::{annotation, condition, finalizer},
};
use slipway_core::has_marker;
use std::sync::Arc;

/// The reason for a terminal error. The provider is asked again only once the spec changes.
pub(super) const FAILED: &str = "Failed";

/// One thing to do for a Cluster.
#[derive(Debug, PartialEq)]
pub(super) enum Step {
    /// Writes the claim and the finalizer, which must come before the first call to a provider.
    RecordClaim(Claim),
    /// Annotates the Cluster with its own UID. Admission recognizes a restored backup by that.
    RecordIdentity,
    /// Records that the Cluster has an API server of its own, so that losing its kubeconfig Secret
    /// cannot send new Nodes to the manager's cluster.
    RecordRemote,
    /// Has the provider create or update the infrastructure.
    Provision(Claim),
    /// Deletes these members, and reports the wait for them to go.
    DeleteMembers(Members, Wait),
    /// Has the provider delete the infrastructure, and then removes the finalizer.
    Destroy(Claim),
    /// Removes the finalizer. There is a reason if Machines and infrastructure are left running.
    RemoveFinalizer {
        abandoned_because: Option<&'static str>,
    },
    /// Reports what the Cluster is waiting for.
    Wait(Wait),
    NothingToDo,
}

pub(super) fn plan(observed: &Observed) -> Step {
    let cluster = &*observed.cluster;
    if observed.is_paused {
        return Step::NothingToDo;
    }
    if is_deleting(cluster) {
        return plan_deletion(observed);
    }
    if cluster.annotations().get(annotation::IDENTITY) != Some(&identity(cluster)) {
        return Step::RecordIdentity;
    }
    if matches!(observed.api_server, ApiServerState::Up) && !Placement::is_remote(cluster) {
        return Step::RecordRemote;
    }

    match &observed.binding {
        Binding::Claimed(claim) if has_finalizer(cluster, finalizer::CLUSTER) => {
            plan_provisioning(cluster, claim)
        }
        Binding::Claimed(claim) | Binding::Claimable(claim) => Step::RecordClaim(claim.clone()),
        Binding::Invalid(message) => Step::Wait(Wait::new(INVALID_CONFIGURATION, &**message)),
        Binding::Unusable(wait) | Binding::MissingClass(wait) => Step::Wait(wait.clone()),
        Binding::Unclaimed { .. } => Step::NothingToDo,
    }
}

/// Calls the provider until it has succeeded or failed for the current generation.
fn plan_provisioning(cluster: &Cluster, claim: &Claim) -> Step {
    let current = cluster
        .status
        .as_ref()
        .and_then(|status| status.conditions.get(condition::INFRASTRUCTURE_READY))
        .filter(|last| last.observed_generation == cluster.metadata.generation);
    match current {
        Some(last) if last.is_true() => Step::NothingToDo,
        Some(last) if last.reason == FAILED => Step::Wait(Wait::new(FAILED, &*last.message)),
        _ => Step::Provision(claim.clone()),
    }
}

/// The order is: workers, control plane, infrastructure, finalizer.
fn plan_deletion(observed: &Observed) -> Step {
    let cluster = &*observed.cluster;
    let members = &observed.members;
    if !has_finalizer(cluster, finalizer::CLUSTER) {
        return Step::NothingToDo;
    }
    // The older controllers' finalizer has the same name as ours, and they are still at work.
    let is_theirs =
        matches!(observed.binding, Binding::Unclaimed { .. }) && !cluster.spec.provider.is_empty();
    if observed.stands_aside && is_theirs {
        return Step::NothingToDo;
    }
    if observed.is_crd_deleted {
        return abandon("its CRD is being deleted");
    }

    let is_abandoned = has_marker(cluster, annotation::ABANDON);
    if is_abandoned && observed.is_namespace_deleted && !members.machines.is_empty() {
        // Deleting the namespace deletes the Machines too. They keep their servers only as long as
        // they can see this Cluster's annotation.
        let message = "waiting for its Machines to go and leave their servers";
        return Step::Wait(Wait::new("AbandoningMachines", message));
    }
    if is_abandoned || is_orphaning(cluster) {
        return abandon("it is annotated to be abandoned, or was deleted with --cascade=orphan");
    }
    if let Some(wait) = protection(cluster, members).or(observed.self_management.clone()) {
        return Step::Wait(wait);
    }

    // The workers need the control plane to drain. Deleting a pool deletes its Machines, so a pool
    // of control-plane Machines must outlast the workers too.
    delete_members(members, Role::Worker)
        .or_else(|| delete_control_plane(members))
        .or_else(|| delete_members(members, Role::ControlPlane))
        .unwrap_or_else(|| delete_infrastructure(cluster, &observed.binding))
}

/// Why nothing may be deleted, if the Cluster or any of its members is protected.
fn protection(cluster: &Cluster, members: &Members) -> Option<Wait> {
    if is_protected(cluster) {
        return Some(own_protection());
    }

    let mut protected = protected_names(&members.deployments);
    protected.extend(protected_names(members.control_plane.as_slice()));
    protected.extend(protected_names(&members.sets));
    protected.extend(protected_names(&members.machines));
    if protected.is_empty() {
        return None;
    }
    let message = format!(
        "nothing is deleted while {} is on {}",
        annotation::PROTECT,
        listed(protected)
    );
    Some(Wait::new(PROTECTED, message))
}

fn protected_names<K: Resource<DynamicType = ()>>(members: &[Arc<K>]) -> Vec<String> {
    members
        .iter()
        .filter(|member| is_protected(&***member))
        .map(|member| format!("the {} {}", K::kind(&()), member.name_any()))
        .collect()
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Worker,
    ControlPlane,
}

/// Deletes the members with this role from the top down: deployments, then sets, then Machines.
/// Returns `None` once none is left.
fn delete_members(members: &Members, role: Role) -> Option<Step> {
    let is_control_plane = role == Role::ControlPlane;
    let mut next = Members::default();

    next.deployments.clone_from(&members.deployments);
    next.deployments
        .retain(|deployment| deployment.spec.template.spec.is_control_plane() == is_control_plane);
    if !next.deployments.is_empty() {
        let wait = await_deletion("DeletingDeployments", &next.deployments);
        return Some(Step::DeleteMembers(next, wait));
    }

    next.sets.clone_from(&members.sets);
    next.sets
        .retain(|set| set.spec.template.spec.is_control_plane() == is_control_plane);
    if !next.sets.is_empty() {
        let wait = await_deletion("DeletingSets", &next.sets);
        return Some(Step::DeleteMembers(next, wait));
    }

    next.machines.clone_from(&members.machines);
    next.machines
        .retain(|machine| machine.spec.is_control_plane() == is_control_plane);
    if !next.machines.is_empty() {
        let reason = match role {
            Role::Worker => "DeletingWorkers",
            Role::ControlPlane => "DeletingControlPlane",
        };
        let wait = await_deletion(reason, &next.machines);
        return Some(Step::DeleteMembers(next, wait));
    }
    None
}

/// A ControlPlane deletes its own Machines.
fn delete_control_plane(members: &Members) -> Option<Step> {
    let control_plane = members.control_plane.clone()?;
    let next = Members {
        control_plane: Some(control_plane),
        ..Members::default()
    };
    let wait = await_deletion("DeletingControlPlane", next.control_plane.as_slice());
    Some(Step::DeleteMembers(next, wait))
}

fn await_deletion<K: ResourceExt>(reason: &'static str, members: &[Arc<K>]) -> Wait {
    let names = listed(members.iter().map(|member| member.name_any()));
    Wait::new(reason, format!("waiting for the deletion of {names}"))
}

/// The last step of a deletion, once the Cluster has no members.
fn delete_infrastructure(cluster: &Cluster, binding: &Binding) -> Step {
    match binding {
        Binding::Claimed(claim) => Step::Destroy(claim.clone()),
        Binding::Unusable(wait) => {
            let why = format!("{}, so its infrastructure stays", wait.message);
            suggest_abandoning(wait.reason, &why)
        }
        _ if !may_have_infrastructure(cluster, binding) => Step::RemoveFinalizer {
            abandoned_because: None,
        },
        Binding::Claimable(claim) => Step::RecordClaim(claim.clone()),
        _ => suggest_abandoning(
            "WaitingForOtherController",
            "it may have infrastructure that none of our providers can destroy",
        ),
    }
}

/// Whether anything suggests infrastructure behind a Cluster that we have not claimed.
fn may_have_infrastructure(cluster: &Cluster, binding: &Binding) -> bool {
    let is_foreign = *binding == Binding::Unclaimed { is_foreign: true };
    is_foreign || has_signs_of_infrastructure(cluster)
}

/// Whether a provider has reported on the Cluster, or may have served it before a migration.
pub(crate) fn has_signs_of_infrastructure(cluster: &Cluster) -> bool {
    let status = cluster.status.as_ref();
    let has_provider_status = status.is_some_and(|status| status.provider_status.is_some());
    has_provider_status || (is_migrated(cluster) && !cluster.spec.provider.is_empty())
}

/// Lets the Cluster go, and leaves its Machines and infrastructure as they are.
fn abandon(why: &'static str) -> Step {
    Step::RemoveFinalizer {
        abandoned_because: Some(why),
    }
}

/// Waits, and tells the user how to get rid of a Cluster whose infrastructure we cannot destroy.
fn suggest_abandoning(reason: &'static str, why: &str) -> Step {
    let message = format!(
        "{why}; to drop the Cluster and keep that, annotate it {}",
        annotation::ABANDON
    );
    Step::Wait(Wait::new(reason, message))
}
