//! Writes a Machine's records: its placement, its claim and the finalizer.
//!
//! The placement says which cluster the Node joins, and the claim says which provider builds the
//! server. Both are written before anything is built and never change, so that the server can be
//! destroyed whatever becomes of the Machine's spec, class or Cluster.

use super::{
    observe::Observer,
    observed::Observed,
    provision::Provisioner,
    step::{Flow, SERVER_CHECK_PERIOD},
    write,
};
use crate::{
    claim::{Binding, Claim, INVALID_CONFIGURATION},
    fleet::{Fleet, child_keys, parent},
    metadata::{is_deleting, namespace_of},
    origin::{created, is_migrated, original_creation_time},
    placement::Placement,
    providers::Descriptions,
    report::Wait,
    spread::zones_for,
    workloads::{Access, Workloads},
};
use kube::ResourceExt;
use slipway_api::{
    v1beta1::Machine,
    well_known::{annotation, finalizer},
};
use slipway_operator::{Key, Next, ReconcileError, WriteError, Writer};
use slipway_provider::Server;
use std::time::Duration;

const ZONES_RETRY: Duration = Duration::from_secs(2);

/// Executes [`Step::Record`](super::step::Step::Record). The records are permanent, so it checks
/// the plan against the API server and the provider before it writes them.
pub(super) struct Recorder<'a> {
    pub(super) fleet: &'a Fleet,
    pub(super) workloads: &'a Workloads,
    pub(super) observer: &'a Observer,
    pub(super) provisioner: &'a Provisioner,
    pub(super) descriptions: &'a Descriptions,
}

impl Recorder<'_> {
    /// Writes `claim`, if there is one, and whichever other records the Machine lacks.
    pub(super) async fn record(
        &self,
        observed: &mut Observed,
        claim: Option<Claim>,
        writer: &Writer,
    ) -> Result<Flow, ReconcileError> {
        // This comes first, so that a Machine that waits for its provider makes no request.
        let mut zone = None;
        if let Some(claim) = claim.as_ref().filter(|_| !may_adopt_server(observed)) {
            self.provisioner.check_pauses(observed, claim)?;
            match self.late_zone(&observed.machine, claim) {
                Ok(chosen) => zone = chosen,
                Err(wait) => return Ok(Flow::Stop(Some(wait))),
            }
        }
        if let Some(claim) = &claim
            && !self.is_still_claimable(observed, claim, writer).await?
        {
            return Ok(Flow::Continue);
        }
        let placement = self.placement(&observed.machine).await?;

        if let Some(claim) = &claim {
            // Once the claim is written, any server that the provider finds counts as the
            // Machine's. So this is the only moment to notice that one belongs to somebody else.
            if !may_adopt_server(observed) {
                self.observer.refresh(observed);
                if observed.access == Access::Connecting {
                    return Ok(Flow::SkipStatus);
                }
                if let Some(server) = self.provisioner.look_up(observed, claim, writer).await? {
                    return Ok(Flow::Stop(Some(server_exists(&server))));
                }
            }
            self.clear_configuration_failure(observed, writer).await?;
        }

        let is_claimed = claim.is_some() || observed.has_annotation(annotation::CLAIM);
        let needs_finalizer = is_claimed && !observed.has_finalizer();
        let machines = &self.fleet.machines;
        write::update(machines, &mut observed.machine, writer, |machine| {
            if let Some(placement) = &placement {
                placement.record(machine);
            }
            if let Some(claim) = &claim {
                claim.record(&mut machine.metadata, &mut machine.spec.provider);
            }
            if zone.is_some() {
                machine.spec.failure_domain = zone;
            }
            if needs_finalizer {
                machine.finalizers_mut().push(finalizer::MACHINE.to_owned());
            }
        })
        .await?;
        Ok(Flow::Continue)
    }

    /// Whether the claim still holds once the caches have caught up with the API server. They may
    /// have lacked a Cluster or a class that was applied just before the Machine.
    async fn is_still_claimable(
        &self,
        observed: &mut Observed,
        claim: &Claim,
        writer: &Writer,
    ) -> Result<bool, WriteError> {
        let namespace = namespace_of(&observed.machine);
        writer
            .require_fresh(&self.fleet.clusters, namespace, "")
            .await?;
        // A Cluster's ControlPlane says that its Nodes never join the manager's own cluster.
        if observed
            .cluster
            .as_deref()
            .is_some_and(|cluster| !self.fleet.is_remote(&Key::of(cluster)))
        {
            writer
                .require_fresh(&self.fleet.control_planes, namespace, "")
                .await?;
        }
        if observed.machine.spec.provider.class_name().is_some() {
            writer
                .require_fresh(&self.fleet.classes, namespace, "")
                .await?;
        }

        self.observer.refresh(observed);
        let must_wait = observed.cluster_wait.is_some() && !is_deleting(&observed.machine);
        Ok(!must_wait && observed.binding == Binding::Claimable(claim.clone()))
    }

    /// The zone for a set's Machine that has none, because it was created before its Provider or its
    /// class. All such Machines are claimed at about the same time, so they go by their order.
    fn late_zone(&self, machine: &Machine, claim: &Claim) -> Result<Option<String>, Wait> {
        let set = parent(&self.fleet.sets, machine);
        let Some(set) = set.filter(|_| machine.spec.failure_domain().is_none()) else {
            return Ok(None);
        };
        let described = self
            .descriptions
            .of_config(namespace_of(machine), &claim.config);
        let zones = described
            .description
            .map_err(|wait| wait.until(Next::after(ZONES_RETRY)))?
            .failure_domains;
        let key = Key::of(machine);
        let siblings = child_keys(&self.fleet.machines, &*set);
        let position = siblings.iter().filter(|sibling| **sibling < key).count();
        let pool = parent(&self.fleet.deployments, &*set)
            .map_or_else(|| set.name_any(), |deployment| deployment.name_any());
        Ok(zones_for(position + 1, &zones, &[], &pool).pop())
    }

    /// The placement that the Machine has or, if it has none yet, the one that it should get.
    async fn placement(&self, machine: &Machine) -> kube::Result<Option<Placement>> {
        if !matches!(Placement::read(machine), Ok(None)) {
            return Ok(Placement::of(machine));
        }

        let cluster = self.fleet.cluster_of_machine(machine);
        let remote = match &cluster {
            Some(name) => {
                let key = Key::new(namespace_of(machine), name);
                self.workloads.has_secret(&key).await? || self.fleet.is_remote(&key)
            }
            None => false,
        };
        Ok(Some(Placement { cluster, remote }))
    }

    /// Forgets that an earlier configuration was invalid. This must be saved before the claim is,
    /// because a failure of a claimed Machine is final.
    async fn clear_configuration_failure(
        &self,
        observed: &mut Observed,
        writer: &Writer,
    ) -> Result<(), WriteError> {
        if observed.status.failure_reason.as_deref() != Some(INVALID_CONFIGURATION) {
            return Ok(());
        }
        observed.status.failure_reason = None;
        observed.status.failure_message = None;

        let status = observed.status.clone();
        observed.machine =
            write::update_status(&self.fleet.machines, &observed.machine, status, writer).await?;
        Ok(())
    }
}

/// Whether a Machine that is not claimed yet may use a server that exists already. Either
/// something shows that the server is its own, or it is annotated to adopt one.
///
/// Its name shows nothing: an earlier Machine of that name may have been abandoned, with its
/// server still at work.
fn may_adopt_server(observed: &Observed) -> bool {
    let machine = &observed.machine;
    let has_node_joined_since = observed
        .node
        .as_deref()
        .is_some_and(|node| created(node) >= original_creation_time(machine));

    observed.has_marker(annotation::ADOPT_SERVER)
        || machine.spec.provider_id().is_some()
        || observed.status.provider_status.is_some()
        || is_migrated(machine)
        || has_node_joined_since
}

fn server_exists(server: &Server) -> Wait {
    let message = format!(
        "the provider has the server {:?} under this Machine's name already; to take it over as it \
         is, annotate the Machine {}, or else use another name",
        server.provider_id,
        annotation::ADOPT_SERVER,
    );
    Wait::new("ServerExists", message).until(Next::after(SERVER_CHECK_PERIOD))
}
