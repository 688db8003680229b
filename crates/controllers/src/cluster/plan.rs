//! The next step for a Cluster.

use super::status::Reach;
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
    v1beta1::{Cluster, Machine, MachineDeployment, MachineSet, MachineSpec},
    well_known::{annotation, condition, finalizer},
};
use slipway_core::has_marker;
use std::sync::Arc;

/// The reason for a terminal error. The provider is asked again only once the spec changes.
pub(super) const FAILED: &str = "Failed";

pub(super) struct Observed {
    pub(super) cluster: Arc<Cluster>,
    pub(super) binding: Binding,
    pub(super) is_paused: bool,
    pub(super) reach: Reach,
    /// These two are looked up only for a Cluster that is being deleted.
    pub(super) members: Members,
    pub(super) is_crd_deleted: bool,
    pub(super) is_namespace_deleted: bool,
}

#[derive(Debug, Default, PartialEq)]
pub(super) struct Members {
    pub(super) deployments: Vec<Arc<MachineDeployment>>,
    pub(super) sets: Vec<Arc<MachineSet>>,
    pub(super) machines: Vec<Arc<Machine>>,
}

#[derive(Debug, PartialEq)]
pub(super) enum Step {
    Record(Claim),
    /// Notes its own UID, by which admission will know it if it comes back from a backup.
    RecordIdentity,
    /// Notes that its Nodes join a cluster of its own, so that a lost Secret cannot send new ones elsewhere.
    RecordRemote,
    Build(Claim),
    Remove(Members, Wait),
    /// Has the provider delete the infrastructure, and then removes the finalizer.
    Destroy(Claim),
    /// Removes the finalizer. It holds the reason if things are left behind.
    Release(Option<&'static str>),
    Wait(Wait),
    Rest,
}

pub(super) fn plan(observed: &Observed) -> Step {
    let cluster = &*observed.cluster;
    match &observed.binding {
        _ if observed.is_paused => Step::Rest,
        _ if is_deleting(cluster) => plan_deletion(observed),
        _ if cluster.annotations().get(annotation::IDENTITY) != Some(&identity(cluster)) => {
            Step::RecordIdentity
        }
        _ if matches!(observed.reach, Reach::Up) && !Placement::is_remote(cluster) => {
            Step::RecordRemote
        }
        Binding::Claimable(claim) => Step::Record(claim.clone()),
        Binding::Claimed(claim) if !has_finalizer(cluster) => Step::Record(claim.clone()),
        Binding::Claimed(claim) => {
            let last = cluster
                .status
                .as_ref()
                .and_then(|status| status.conditions.get(condition::INFRASTRUCTURE_READY));
            match last.filter(|last| last.observed_generation == cluster.metadata.generation) {
                Some(last) if last.is_true() => Step::Rest,
                Some(last) if last.reason == FAILED => {
                    Step::Wait(Wait::new(FAILED, &*last.message))
                }
                _ => Step::Build(claim.clone()),
            }
        }
        Binding::Invalid(message) => Step::Wait(Wait::new(INVALID_CONFIGURATION, &**message)),
        Binding::Stranded(wait) | Binding::MissingClass(wait) => Step::Wait(wait.clone()),
        Binding::Unclaimed { .. } => Step::Rest,
    }
}

fn plan_deletion(
    Observed {
        cluster,
        binding,
        members,
        is_crd_deleted,
        is_namespace_deleted,
        ..
    }: &Observed,
) -> Step {
    if !has_finalizer(cluster) {
        return Step::Rest;
    } else if *is_crd_deleted {
        return Step::Release(Some("its CRD is being deleted"));
    } else if has_marker(&**cluster, annotation::ABANDON)
        && *is_namespace_deleted
        && !members.machines.is_empty()
    {
        // The namespace takes its Machines along, and only this Cluster can tell them to keep their servers.
        return Step::Wait(Wait::new(
            "AbandoningMachines",
            "waiting for its Machines to go and leave their servers",
        ));
    } else if has_marker(&**cluster, annotation::ABANDON) || is_orphaning(&**cluster) {
        return Step::Release(Some(
            "it is annotated to be abandoned, or was deleted with --cascade=orphan",
        ));
    }
    if is_protected(&**cluster) {
        return Step::Wait(own_protection());
    }
    let protected = [
        protected_names(&members.deployments),
        protected_names(&members.sets),
        protected_names(&members.machines),
    ]
    .concat();
    if !protected.is_empty() {
        let message = format!(
            "nothing is deleted while {} is on {}",
            annotation::PROTECT,
            listed(protected)
        );
        return Step::Wait(Wait::new(PROTECTED, message));
    }
    // A pool of control-plane Machines takes them along, so it too must outlast the workers.
    if let Some(step) = next_removal(members, false).or_else(|| next_removal(members, true)) {
        return step;
    }

    let has_status = cluster
        .status
        .as_ref()
        .is_some_and(|status| status.provider_status.is_some());
    let is_foreign = *binding == Binding::Unclaimed { is_foreign: true };
    let may_have_infrastructure =
        has_status || is_foreign || (is_migrated(&**cluster) && !cluster.spec.provider.is_empty());
    let hold = |reason, why: &str| {
        Step::Wait(Wait::new(
            reason,
            format!(
                "{why}; to drop the Cluster and keep that, annotate it {}",
                annotation::ABANDON
            ),
        ))
    };
    match binding {
        Binding::Claimed(claim) => Step::Destroy(claim.clone()),
        Binding::Stranded(wait) => hold(
            wait.reason,
            &format!("{}, so its infrastructure stays", wait.message),
        ),
        _ if !may_have_infrastructure => Step::Release(None),
        Binding::Claimable(claim) => Step::Record(claim.clone()),
        _ => hold(
            "WaitingForOtherController",
            "it may have infrastructure that none of our providers can destroy",
        ),
    }
}

fn protected_names<K: Resource<DynamicType = ()>>(members: &[Arc<K>]) -> Vec<String> {
    let protected = members.iter().filter(|member| is_protected(&***member));
    protected
        .map(|member| format!("the {} {}", K::kind(&()), member.name_any()))
        .collect()
}

fn next_removal(members: &Members, control_plane: bool) -> Option<Step> {
    fn tier<K: ResourceExt>(
        all: &[Arc<K>],
        spec: fn(&K) -> &MachineSpec,
        control_plane: bool,
    ) -> Option<(Vec<Arc<K>>, String)> {
        let tier: Vec<_> = all
            .iter()
            .filter(|it| spec(it).is_control_plane() == control_plane)
            .cloned()
            .collect();
        let message = format!(
            "waiting for the deletion of {}",
            listed(tier.iter().map(|it| it.name_any()))
        );
        (!tier.is_empty()).then_some((tier, message))
    }
    let mut next = Members::default();
    let (reason, message) = if let Some((tier, message)) = tier(
        &members.deployments,
        |it| &it.spec.template.spec,
        control_plane,
    ) {
        next.deployments = tier;
        ("DeletingDeployments", message)
    } else if let Some((tier, message)) =
        tier(&members.sets, |it| &it.spec.template.spec, control_plane)
    {
        next.sets = tier;
        ("DeletingSets", message)
    } else {
        let (tier, message) = tier(&members.machines, |it| &it.spec, control_plane)?;
        next.machines = tier;
        (
            if control_plane {
                "DeletingControlPlane"
            } else {
                "DeletingWorkers"
            },
            message,
        )
    };
    Some(Step::Remove(next, Wait::new(reason, message)))
}

pub(crate) fn is_built(cluster: &Cluster) -> bool {
    cluster
        .status
        .as_ref()
        .is_some_and(|status| status.conditions.is_true(condition::INFRASTRUCTURE_READY))
}

/// Whether the removal of its members has begun. A deletion that is held up, or that keeps them, does not count.
pub(crate) fn is_being_dismantled(cluster: &Cluster) -> bool {
    let step = cluster
        .status
        .as_ref()
        .and_then(|status| status.conditions.get(condition::DELETING));
    is_deleting(cluster) && step.is_some_and(|step| step.reason.starts_with("Deleting"))
}

pub(super) fn has_finalizer(cluster: &Cluster) -> bool {
    has_finalizer(cluster, finalizer::CLUSTER)
}
