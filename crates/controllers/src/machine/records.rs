//! What is written on a Machine before the first call to a provider: its placement, its claim and the finalizer.

use super::{
    Flow, Machines,
    observe::Observed,
    plan::{SERVER_CHECK_PERIOD, Step, has_finalizer, plan},
};
use crate::{
    claim::{Binding, Claim, INVALID_CONFIGURATION},
    metadata::{is_deleting, namespace_of},
    origin::{born, created, is_migrated},
    placement::Placement,
    report::Wait,
    workloads::Access,
};
use jiff::Timestamp;
use kube::ResourceExt;
use slipway_api::{
    v1beta1::Machine,
    well_known::{annotation, finalizer},
};
use slipway_operator::{Key, Next, ReconcileError, Writer};
use slipway_provider::Server;

pub(crate) struct Records {
    placement: Option<Placement>,
    claim: Option<Claim>,
}

impl Records {
    pub(crate) fn write_on(&self, machine: &mut Machine) {
        if let Some(placement) = &self.placement {
            placement.record(machine);
        }
        if let Some(claim) = &self.claim {
            claim.record(&mut machine.metadata, &mut machine.spec.provider);
        }
    }
}

impl Machines {
    /// What this controller would record on a new Machine. A set that creates many like it spares each that write.
    pub(crate) async fn foresee(
        &self,
        machine: &Machine,
        writer: &Writer,
    ) -> Result<Option<Records>, ReconcileError> {
        let mut observed = self.observe(machine);
        match plan(&observed, Timestamp::now()) {
            Step::Record(claim @ Some(_)) => {
                self.settle_records(&mut observed, claim, writer).await
            }
            _ => Ok(None),
        }
    }

    pub(super) async fn record(
        &self,
        observed: &mut Observed,
        claim: Option<Claim>,
        writer: &Writer,
    ) -> Result<Flow, ReconcileError> {
        let Some(records) = self.settle_records(observed, claim, writer).await? else {
            return Ok(Flow::Continue);
        };
        // From the claim on, whatever the provider finds counts as the Machine's. So this is the one moment to ask.
        if let Some(claim) = records.claim.as_ref().filter(|_| !may_take_over(observed)) {
            self.refresh(observed);
            if observed.access == Access::Connecting {
                return Ok(Flow::Leave);
            }
            if let Some(server) = self.look_up(observed, claim, writer).await? {
                return Ok(Flow::Stop(Some(server_exists(&server))));
            }
        }
        if records.claim.is_some()
            && observed.status.failure_reason.as_deref() == Some(INVALID_CONFIGURATION)
        {
            // Saved first. Once the claim is on record, a failure is final.
            observed.status.failure_reason = None;
            observed.status.failure_message = None;
            observed.machine = self
                .write_status(observed, observed.status.clone(), writer)
                .await?;
        }
        let needs_finalizer = (records.claim.is_some() || observed.has(annotation::CLAIM))
            && !has_finalizer(observed);
        self.update(observed, writer, |machine| {
            records.write_on(machine);
            machine
                .finalizers_mut()
                .extend(needs_finalizer.then(|| finalizer::MACHINE.to_owned()));
        })
        .await?;
        Ok(Flow::Continue)
    }

    /// `None` if the claim no longer holds once the server has been asked.
    async fn settle_records(
        &self,
        observed: &mut Observed,
        claim: Option<Claim>,
        writer: &Writer,
    ) -> Result<Option<Records>, ReconcileError> {
        if let Some(claim) = &claim {
            // The records are for good, so they must not miss a Cluster or class that was applied just before.
            let namespace = namespace_of(&observed.machine);
            writer
                .require_fresh(&self.fleet.clusters, namespace, "")
                .await?;
            if observed.machine.spec.provider.class_name().is_some() {
                writer
                    .require_fresh(&self.fleet.classes, namespace, "")
                    .await?;
            }
            self.refresh(observed);
            let must_wait = observed.cluster_wait.is_some() && !is_deleting(&observed.machine);
            if must_wait || observed.binding != Binding::Claimable(claim.clone()) {
                return Ok(None);
            }
        }
        let mut placement = Placement::of(&observed.machine);
        if Placement::read(&observed.machine).is_ok_and(|recorded| recorded.is_none()) {
            let cluster = self.fleet.cluster_of_machine(&observed.machine);
            let remote = match cluster
                .as_ref()
                .map(|name| Key::new(namespace_of(&observed.machine), name))
            {
                Some(key) => self.workloads.has_secret(&key).await? || self.fleet.is_remote(&key),
                None => false,
            };
            placement = Some(Placement { cluster, remote });
        }
        Ok(Some(Records { placement, claim }))
    }
}

/// Whether a Machine that is not claimed yet shows that an existing server is its own, or is asked to take one over.
///
/// Its name shows nothing: an earlier Machine of that name may have been abandoned, with its server at work.
fn may_take_over(observed: &Observed) -> bool {
    let machine = &observed.machine;
    let has_joined_since = observed
        .node
        .as_ref()
        .is_some_and(|node| created(&**node) >= original_creation_time(machine));
    observed.has_marker(annotation::ADOPT_SERVER)
        || machine.spec.provider_id().is_some()
        || observed.status.provider_status.is_some()
        || is_migrated(machine)
        || has_joined_since
}

fn server_exists(server: &Server) -> Wait {
    let message = format!(
        "the provider has the server {:?} under this Machine's name already; to take it over as it is, annotate the \
         Machine {}, or else use another name",
        server.provider_id,
        annotation::ADOPT_SERVER,
    );
    Wait::new("ServerExists", message).until(Next::after(SERVER_CHECK_PERIOD))
}
