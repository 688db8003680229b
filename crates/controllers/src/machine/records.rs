//! What is written on a Machine before the first call to a provider: its placement, its claim and the finalizer.

use super::{
    Machines,
    observe::Observed,
    plan::{Step, has_finalizer, plan},
};
use crate::{
    claim::{Binding, Claim, INVALID_CONFIGURATION},
    metadata::{is_deleting, namespace_of},
    placement::Placement,
};
use jiff::Timestamp;
use kube::ResourceExt;
use slipway_api::{
    v1beta1::Machine,
    well_known::{annotation, finalizer},
};
use slipway_operator::{Key, ReconcileError, Writer};

pub(crate) struct Records {
    placement: Option<Placement>,
    claim: Option<Claim>,
}

impl Records {
    pub(crate) fn write_on(&self, machine: &mut Machine) {
        self.placement.iter().for_each(|placement| placement.record(machine));
        self.claim.iter().for_each(|claim| claim.record(machine));
    }
}

impl Machines {
    /// What this controller would record on a new Machine. A set that creates many like it spares each that write.
    pub(crate) async fn foresee(&self, machine: &Machine, writer: &Writer) -> Result<Option<Records>, ReconcileError> {
        let mut observed = self.observe(machine);
        match plan(&observed, Timestamp::now()) {
            Step::Record(claim @ Some(_)) => self.settle_records(&mut observed, claim, writer).await,
            _ => Ok(None),
        }
    }

    pub(super) async fn record(
        &self,
        observed: &mut Observed,
        claim: Option<Claim>,
        writer: &Writer,
    ) -> Result<(), ReconcileError> {
        let Some(records) = self.settle_records(observed, claim, writer).await? else { return Ok(()) };
        if records.claim.is_some() && observed.status.failure_reason.as_deref() == Some(INVALID_CONFIGURATION) {
            // Saved first. Once the claim is on record, a failure is final.
            (observed.status.failure_reason, observed.status.failure_message) = (None, None);
            observed.machine = self.write_status(observed, observed.status.clone(), writer).await?;
        }
        let needs_finalizer = (records.claim.is_some() || observed.has(annotation::CLAIM)) && !has_finalizer(observed);
        self.update(observed, writer, |machine| {
            records.write_on(machine);
            machine.finalizers_mut().extend(needs_finalizer.then(|| finalizer::MACHINE.to_owned()));
        })
        .await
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
            writer.require_fresh(&self.fleet.clusters, namespace, "").await?;
            if observed.machine.spec.provider.class_name().is_some() {
                writer.require_fresh(&self.fleet.classes, namespace, "").await?;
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
            let remote = match cluster.as_ref().map(|name| Key::new(namespace_of(&observed.machine), name)) {
                Some(key) => self.workloads.has_secret(&key).await? || self.fleet.is_remote(&key),
                None => false,
            };
            placement = Some(Placement { cluster, remote });
        }
        Ok(Some(Records { placement, claim }))
    }
}
